/* Small blocks of the pool, kept back after their buffers have gone. The next buffer of that size
 * on that stream takes one with no driver call; being on one stream, the two cannot overlap in
 * time. */
#pragma once

#include "core/history.h"
#include "driver/driver.h"

#include <stddef.h>

typedef struct Device Device;

enum { SPARE_BIN_COUNT = 64 };

typedef struct SpareBin {
  Stream *stream; /* open; not held */
  size_t size;
  CUdeviceptr *blocks;
  size_t count, capacity;
} SpareBin;

typedef struct Spares {
  bool forced; /* on, for the specs, although the driver watches memory */
  size_t bytes;
  SpareBin bins[SPARE_BIN_COUNT]; /* by a hash of stream and size; a newcomer evicts */
} Spares;

/* Gives a block back to the pool, after the stream's work and all that conflicts with `use`, which
 * may be NULL. */
MUST_CHECK Error *queue_pool_free(Stream *stream, CUdeviceptr block, const Use *use);

/* False when the block is not wanted. All unfinished work on it is on `stream`. */
bool spares_keep(Stream *stream, CUdeviceptr block, size_t size);

/* 0 when there is none. */
CUdeviceptr spares_take(Stream *stream, size_t size);

/* Frees the blocks of one stream, or with NULL of all. */
void spares_free(Device *device, const Stream *stream);
