/* Whether two views whose ranges overlap have a byte in common. Columns of a matrix have none, and
 * nor have the red and the black points of a grid. */
#pragma once

#include "core/runtime/buffer.h"

/* The elements of a view. Strides count elements. */
typedef struct Lattice {
  CUdeviceptr address;
  Dtype dtype;
  const Shape *shape;
  const int64_t *strides;
} Lattice;

static inline Lattice lattice_of(const Buffer *view) {
  return (Lattice){view->address, view->dtype, &view->shape, view->strides};
}

/* False proves nothing. Neither is empty. */
bool lattices_interleave(Lattice a, Lattice b);

/* The same of two views. Those too large to lie side by side, as a stencil's are, take no division.
 */
static inline bool views_are_apart(const Buffer *a, const Buffer *b) {
  if (!ranges_overlap(a->range, b->range)) return true;
  size_t span = (a->range.end > b->range.end ? a : b)->range.end -
                (a->range.begin < b->range.begin ? a : b)->range.begin;
  return buffer_bytes(a) + buffer_bytes(b) <= span &&
         lattices_interleave(lattice_of(a), lattice_of(b));
}
