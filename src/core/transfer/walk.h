/* Two views of one shape, as a kernel steps through them: src/core/transfer/walk.cuh. */
#pragma once

#include "core/runtime/buffer.h"

typedef struct Axis {
  int64_t length, first_stride, second_stride;
} Axis;

typedef struct Walk {
  int64_t count, rank;
  Axis axes[MAX_DIMENSIONS];
} Walk;

/* Gives a view the shape that it broadcasts to. Its derived fields are left as they were. */
static inline void stretch(Buffer *view, const Shape *shape) {
  for (int axis = shape->rank - 1, own = view->shape.rank - 1; axis >= 0; axis--, own--)
    view->strides[axis] = own >= 0 && view->shape.lengths[own] != 1 ? view->strides[own] : 0;
  view->shape = *shape;
}

/* The views have at least one axis. */
static inline Walk walk_of(const Buffer *first, const Buffer *second) {
  Walk walk = {.count = first->size, .rank = first->shape.rank};
  for (int axis = 0; axis < walk.rank; axis++)
    walk.axes[axis] =
        (Axis){first->shape.lengths[axis], first->strides[axis], second->strides[axis]};
  return walk;
}
