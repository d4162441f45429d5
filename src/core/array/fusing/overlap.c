/* Addresses are taken modulo each stride in turn. Axes that step by multiples of it then vanish,
 * and the others cover an arc of that circle. */
#include "core/array/fusing/overlap.h"

#include <stdlib.h>

typedef struct Arc {
  uint64_t start, length; /* in bytes */
} Arc;

static uint64_t step_along(Lattice lattice, int axis) {
  if (lattice.shape->lengths[axis] == 1) return 0;
  return (uint64_t)llabs(lattice.strides[axis]) * DTYPES[lattice.dtype].size;
}

static Arc arc_of(Lattice lattice, uint64_t period) {
  Arc arc = {lattice.address, DTYPES[lattice.dtype].size};
  for (int axis = 0; axis < lattice.shape->rank; axis++) {
    uint64_t step = step_along(lattice, axis);
    if (step % period == 0) continue;
    uint64_t span = step * (uint64_t)(lattice.shape->lengths[axis] - 1);
    if (lattice.strides[axis] < 0) arc.start -= span;
    arc.length += span;
  }
  arc.start %= period;
  return arc;
}

bool lattices_interleave(Lattice a, Lattice b) {
  for (int axis = 0; axis < a.shape->rank; axis++) {
    uint64_t period = step_along(a, axis);
    if (period <= DTYPES[a.dtype].size) continue;
    Arc first = arc_of(a, period), second = arc_of(b, period);
    uint64_t distance = (second.start + period - first.start) % period;
    if (distance >= first.length && distance + second.length <= period) return true;
  }
  return false;
}
