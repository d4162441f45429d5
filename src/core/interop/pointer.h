/* Addresses that come from outside: what lies there, and buffers over it. */
#pragma once

#include "core/runtime/buffer.h"

typedef struct Pointer {
  bool known; /* to CUDA. If not, the rest is zero */
  Memory memory;
  Device *device;      /* that the memory was allocated on, or NULL if it is none of ours */
  CUdeviceptr address; /* for kernels; 0 when they cannot use it */
  char *host;          /* for the host; NULL when it cannot use it */
  CUmemoryPool pool;
  size_t offset, size; /* in its allocation, and of that */
} Pointer;

/* `address` is the host's or a device's. `device` may be NULL; it is the one whose view of pinned
 * memory is wanted. */
MUST_CHECK Error *pointer_describe(Runtime *runtime, Device *device, CUdeviceptr address,
                                   Pointer *pointer);

/* buffer_refresh for a layout that cannot be trusted. Checks the lengths, the alignment, and that
 * no arithmetic on the buffer or its views can overflow. */
MUST_CHECK Error *buffer_check_layout(Buffer *buffer);

/* Checks that a refreshed buffer lies inside `range`. */
MUST_CHECK Error *buffer_check_bounds(const Buffer *buffer, Range range);

typedef struct Borrowing {
  bool read_only;
  /* If the memory is a loan from the host, hold off its `release` too. */
  bool extends_loan;
} Borrowing;

/* Gives a new allocation to a buffer that has only its address, dtype, shape and strides, once the
 * layout is found to lie in memory that CUDA knows. If that memory is the runtime's own, it is held
 * and its history is shared. The allocation is on the memory's own device; `device` serves for
 * foreign pinned memory and for an empty buffer. On failure buffer->allocation is NULL. */
MUST_CHECK Error *buffer_wrap(Device *device, Buffer *buffer, Borrowing borrowing);

/* The same for ordinary host memory, which is pinned for as long as the allocation lives. The code
 * of an error is CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED when some of it is pinned already. */
MUST_CHECK Error *buffer_register(Device *device, Buffer *buffer, bool read_only);
