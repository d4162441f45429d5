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
