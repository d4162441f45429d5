/* NumPy's rule for shapes that meet: they line up at their last axes, and a length of 1 or a
 * missing axis stretches. */
#pragma once

#include "core/runtime/buffer.h"

/* The shape that all the views stretch to; a NULL is a scalar. The error names two that disagree.
 */
MUST_CHECK Error *broadcast_shapes(const Buffer *const *views, int count, Shape *shape);

bool shape_broadcasts_to(const Shape *shape, const Shape *target);

/* The view's strides along the axes of the shape that it is stretched to; 0 for a length of 1. */
static inline void broadcast_strides(const Buffer *view, const Shape *shape, int64_t *strides) {
  for (int axis = shape->rank - 1, own = view->shape.rank - 1; axis >= 0; axis--, own--)
    strides[axis] = own >= 0 && view->shape.lengths[own] != 1 ? view->strides[own] : 0;
}

/* Gives a view the shape that it is stretched to. Its derived fields are left as they were. */
static inline void broadcast_view(Buffer *view, const Shape *shape) {
  broadcast_strides(view, shape, view->strides);
  view->shape = *shape;
}
