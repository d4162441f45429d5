/* What strided.c tells the kernels of strided.cuh. */
#pragma once

#include "core/kernel/loop_shared.h"

enum { TILE = 64, TILE_THREADS = 256 };

enum { MAX_PIECES = 6 };

/* Views that are copied in one launch, each to the same place in another block of memory. */
typedef struct Pieces {
  long long starts[MAX_PIECES]; /* in units, from the start of a block */
  PairLoop loops[MAX_PIECES];
} Pieces;
