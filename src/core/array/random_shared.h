/* What random.c tells the kernel of random.cuh. */
#pragma once

enum { THREADS = 256, DRAWS_PER_THREAD = 8 };

typedef struct RandomState {
  unsigned long long counter;
  unsigned blocks_started; /* 0 between launches */
} RandomState;

typedef struct Request {
  unsigned long long seed;
  long long count;
  unsigned long long low, span; /* of integers; a span of 0 is 2^64 */
} Request;
