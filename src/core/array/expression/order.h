/* The order in which a reduction joins its elements. It depends on the shape and on the layout of
 * the direct input alone, so the bits are the same on any device and whatever is fused with it.
 *
 * In a pass, each block takes a span of the items of some outputs. Of its `lanes`, each joins every
 * so-manieth item in a short run, and then the lanes are joined in pairs; so a sum is as accurate
 * as a pairwise one. A thread may play several lanes. If an output takes several blocks, they leave
 * partial totals, which are the items of the next pass. */
#pragma once

#include "core/array/expression/geometry_shared.h"
#include "core/kernel/loop.h"

/* So few elements are joined from left to right, which elementwise code can do too. */
enum { LONGEST_SHORT_FOLD = 8 };

typedef struct FoldOrder {
  uint32_t axes; /* bit n: axis n is reduced, and is longer than 1 */
  AxisOrder kept, reduced;
  int64_t outputs, length;
  bool runs_across; /* neighbouring threads have neighbouring outputs, not neighbouring items */
  bool is_costly;   /* so much is done with each element that runs should be shorter still */
} FoldOrder;

/* For a shape that is not empty, and the input's strides along it. */
FoldOrder fold_order(const Shape *shape, uint32_t axes, const int64_t *strides);

/* For two of one shape. */
bool fold_orders_agree(const FoldOrder *a, const FoldOrder *b);

/* The items, span, parts and lanes of the first pass, and of the one after `last`. */
Pass first_pass(const FoldOrder *order);
Pass next_pass(const FoldOrder *order, const Pass *last);
