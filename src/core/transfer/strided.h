/* Copies and fills by kernel, for the views that the driver's own calls do not suit. */
#pragma once

#include "core/runtime/buffer.h"

/* The views are simplified and not empty, and the stream's device can reach them. */
MUST_CHECK Error *strided_copy(Stream *stream, const Buffer *target, const Buffer *source);
MUST_CHECK Error *strided_fill(Stream *stream, const Buffer *target, const void *element);
