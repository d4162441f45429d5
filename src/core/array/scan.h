/* Running sums. */
#pragma once

#include "core/runtime/buffer.h"

/* As in NumPy, integers and bool add up in 64 bits. */
Dtype scan_dtype(Dtype dtype);

/* `target` is a new buffer of that dtype, with the source's shape. */
MUST_CHECK Error *scan(Stream *stream, const Buffer *target, const Buffer *source, int axis);
