/* The lengths of an array's axes. */
#pragma once

#include <stdint.h>

enum { MAX_DIMENSIONS = 16 };

typedef struct Shape {
  int rank; /* 0 for a single element */
  int64_t lengths[MAX_DIMENSIONS];
} Shape;
