/* A block of memory, ours or somebody else's. */
#pragma once

#include "core/runtime/operation.h"

typedef enum Memory { MEMORY_DEVICE, MEMORY_PINNED, MEMORY_MANAGED, MEMORY_COUNT } Memory;

extern const char *const MEMORY_NAMES[MEMORY_COUNT + 1];

typedef struct Placement {
  Memory memory;
  bool shareable;      /* device memory outside the pool, which another process can open */
  bool write_combined; /* pinned memory that is quick to upload and slow for the host to read */
} Placement;

struct Allocation {
  Resource resource; /* its range is the addresses; an empty allocation has none */
  Placement placement;
  bool is_pitched; /* its owner was made with padded rows */
  bool
      is_private; /* only operations write it: it is ours, on a device, and its address is secret */
  bool stays_put; /* a script's C++ kernel may have kept its address */
  bool has_been_input; /* of work that was put off */
  bool is_unborn;      /* it stands for memory that such work does not have yet */
  char *host;          /* where the host sees pinned memory, else NULL */
  Pacer *pacer;        /* what it is charged to, or NULL */
  Resource *parent;    /* see Wrapping */
  Link index_link;     /* see allocation_index.h */
  void (*release)(Allocation *allocation, void *context);
  void *context;
};

/* On the stream's device, and ordered on that stream. The code of an error is
 * CUDA_ERROR_OUT_OF_MEMORY when a retry might help. */
MUST_CHECK Error *allocation_create(Stream *stream, size_t size, Placement placement,
                                    Allocation **allocation);

/* Pinned memory for luacuda's own use, which is charged to no pacer. */
MUST_CHECK Error *allocation_create_staging(Device *device, size_t size, Allocation **allocation);

typedef struct Wrapping {
  Range range;
  Memory memory;
  char *host;
  bool read_only;
  /* The resource that the memory is part of, which is held and whose history is shared. With
   * NULL the memory is foreign. */
  Resource *parent;
  /* Optional. Ends the addresses, and may wait for the whole device. Runs once, when no handle and
   * no work uses the memory; not if wrapping fails. */
  void (*unmap)(Allocation *allocation, void *context);
  void *context;
} Wrapping;

MUST_CHECK Error *allocation_wrap(Device *device, const Wrapping *wrapping,
                                  Allocation **allocation);

/* Gives a wrapping with no `unmap` a `release`, which never blocks. Until that runs, the bytes are
 * charged to `pacer`, which may be NULL. */
void allocation_on_release(Allocation *allocation, void (*release)(Allocation *, void *context),
                           void *context, Pacer *pacer);

/* Whether a kernel on `device` can use the memory. */
static inline bool allocation_is_reachable(const Allocation *allocation, const Device *device) {
  const Device *home = allocation->resource.device;
  return home == device || allocation->placement.memory != MEMORY_DEVICE ||
         (device->peers >> home->ordinal & 1);
}

/* What an allocation of this kind is charged to. */
static inline Pacer *memory_pacer(Device *device, Memory memory) {
  return memory == MEMORY_PINNED ? &device->runtime->pinned : &device->pacer;
}
