/* What scan.c tells the kernels of scan.cuh. */
#pragma once

enum { THREADS = 256, PACK_BYTES = 16, COLUMN_THREADS = 64 };

/* The packs that a thread holds. While a block waits for the sums before it, only the other blocks'
 * loads keep the memory busy, so for long rows each holds all that its registers can. */
enum { SHALLOW = 8, DEEP = 24 };

typedef struct Rows {
  long long count, length;
  unsigned tiles; /* in a row, each for one block */
  unsigned team;  /* the threads of a block that share a row: a power of two */
  unsigned are_aligned;
  unsigned ahead; /* how many elements further on a block prefetches a tile */
} Rows;
