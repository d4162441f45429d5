/* Sorting along an axis, in NumPy's order. The target is a new buffer with the source's shape. */
#pragma once

#include "core/runtime/buffer.h"

typedef struct SortOptions {
  /* The target is int64, and gets positions from 1. Equal elements keep their order. */
  bool gives_places;
  bool descends;
} SortOptions;

MUST_CHECK Error *sort(Stream *stream, SortOptions options, const Buffer *target,
                       const Buffer *source, int axis);
