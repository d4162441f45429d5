/* Ordering and merging the axes of a loop. */
#include "core/kernel/loop.h"

#include <stdlib.h>

AxisOrder order_axes(const Shape *shape, uint32_t axes, const int64_t *strides) {
  AxisOrder order = {0};
  for (int axis = 0; axis < shape->rank; axis++) {
    if (!(axes >> axis & 1) || shape->lengths[axis] == 1) continue;
    int place = order.count++;
    for (; place && llabs(strides[order.axes[place - 1]]) < llabs(strides[axis]); place--)
      order.axes[place] = order.axes[place - 1];
    order.axes[place] = (uint8_t)axis;
  }
  return order;
}

int64_t loop_add_axes(Loop *loop, const Shape *shape, const AxisOrder *order) {
  int last = loop->rank;
  int64_t size = loop->axes[last].length = 1;
  for (int i = 0; !order->count && i < loop->count; i++) loop->strides[i][last] = 0;
  for (int place = 0; place < order->count; place++) {
    int axis = order->axes[place];
    int64_t length = shape->lengths[axis];
    bool merges = true;
    for (int i = 0; place && merges && i < loop->count; i++)
      merges = loop->strides[i][last] == loop->given[i][axis] * length;
    if (!merges) loop->axes[++last].length = 1;
    for (int i = 0; i < loop->count; i++) loop->strides[i][last] = loop->given[i][axis];
    loop->axes[last].length *= length;
    size *= length;
  }
  loop->rank = last + 1;
  return size;
}

/* n / length is (the high half of n * multiplier, plus n) >> shift. This is the round-up method of
 * Granlund and Montgomery. */
void loop_add_divisors(Loop *loop, int first) {
  for (LoopAxis *axis = loop->axes + first; axis < loop->axes + loop->rank; axis++) {
    uint64_t length = (uint64_t)axis->length;
    axis->shift = length > 1 ? 64 - (unsigned)__builtin_clzll(length - 1) : 0;
    axis->multiplier = (uint32_t)((((1ULL << axis->shift) - length) << 32) / length + 1);
  }
}
