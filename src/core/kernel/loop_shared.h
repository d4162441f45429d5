/* Loops, as both the host and the device read them. */
#pragma once

typedef struct LoopAxis {
  long long length;
  unsigned multiplier, shift; /* to divide a number below 2^31 by the length */
} LoopAxis;

enum { MAX_PAIR_RANK = 16 };

typedef struct PairAxis {
  LoopAxis extent;
  long long first_stride, second_stride;
} PairAxis;

/* A loop over two operands, for a kernel that is compiled once for all ranks and sizes. */
typedef struct PairLoop {
  long long count; /* of elements */
  int rank, is_narrow;
  PairAxis axes[MAX_PAIR_RANK];
} PairLoop;
