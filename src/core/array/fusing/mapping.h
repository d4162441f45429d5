/* Which of a value's elements each element of an expression takes. This is how a view of a result
 * that has no memory becomes views of what that result is made from. */
#pragma once

#include "core/runtime/buffer.h"

/* Both count the value's elements in row-major order. */
typedef struct Mapping {
  int64_t offset;
  int64_t strides[MAX_DIMENSIONS]; /* along the expression's axes; 0 for a length of 1 */
} Mapping;

/* The mapping of a value that is simply stretched to the expression's shape, `whole`. */
void mapping_stretch(const Shape *shape, const Shape *whole, Mapping *mapping);

/* Follows a mapping into a value of `shape`, and on by that value's `strides`. False where no
 * strides can say the result, as for some reshapes of a slice. */
bool mapping_follow(const Mapping *mapping, const Shape *whole, const Shape *shape,
                    const int64_t *strides, Mapping *result);

bool mappings_equal(const Mapping *a, const Mapping *b, int rank);

/* How many different elements it takes. */
int64_t mapping_coverage(const Mapping *mapping, const Shape *whole);
