/* What scan.c tells the kernels of scan.cuh. */
#pragma once

#include "core/base/pointer_shared.h"

enum { THREADS = 256, PACK_BYTES = 16, COLUMN_THREADS = 64, RUN_BYTES = 128 };

/* The packs that a thread holds. While a block waits for the sums before it, only the other blocks'
 * loads keep the memory busy, so for long rows each holds all that its registers can. */
enum { SHALLOW = 8, DEEP = 24 };

/* The lines of elements to add up, in the row-major order of the other axes. */
typedef struct Lines {
  long long count, length;
  long long stride; /* between the elements of a line of the target; 1 for rows */

  /* For rows alone. */
  DEVICE_POINTER(void) posts; /* by tile */
  DEVICE_POINTER(unsigned) tickets;
  unsigned tiles; /* in a row */
  unsigned team;  /* the threads of a block that share a row: a power of two */
  unsigned are_aligned;
  unsigned ahead; /* how many elements further on a block prefetches a tile */
} Lines;
