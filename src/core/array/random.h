/* Fills buffers with random numbers. */
#pragma once

#include "core/runtime/buffer.h"

typedef enum Distribution {
  DISTRIBUTION_UNIFORM,
  DISTRIBUTION_NORMAL,
  DISTRIBUTION_INTEGERS
} Distribution;

typedef struct Draw {
  Distribution distribution;
  uint64_t seed;
  uint64_t low, high; /* the bits of the least and the greatest integer */
} Draw;

/* A generator's state is so many uint64 on its device, which start as zeros. */
enum { RANDOM_STATE_LENGTH = 2 };

/* `target` is a new buffer. */
MUST_CHECK Error *random_fill(Stream *stream, const Buffer *target, const Buffer *state,
                              const Draw *draw);
