/* Sorting along an axis, in NumPy's order. The target is a new buffer with the source's shape. */
#pragma once

#include "core/runtime/buffer.h"

MUST_CHECK Error *sort(Stream *stream, const Buffer *target, const Buffer *source, int axis);

/* The target is int64, and gets positions from 1. Equal elements keep their order. */
MUST_CHECK Error *argsort(Stream *stream, const Buffer *target, const Buffer *source, int axis);
