/* Matrix products, with NumPy's rules for vectors and for stacks of matrices. */
#pragma once

#include "core/runtime/buffer.h"

/* The shape of the product, or an error that names both. */
MUST_CHECK Error *matmul_shape(const Buffer *a, const Buffer *b, Shape *shape);

/* All have one dtype, and `target` has as many elements as that shape. It may overlap the others.
 */
MUST_CHECK Error *matmul(Stream *stream, const Buffer *target, const Buffer *a, const Buffer *b);
