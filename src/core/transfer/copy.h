/* Queued copies and fills of views. */
#pragma once

#include "core/runtime/buffer.h"

/* The two have one dtype and shape. They may overlap, and lie in any memory of any device. */
MUST_CHECK Error *buffer_copy(Stream *stream, const Buffer *target, const Buffer *source);

/* `element` holds one value of the target's dtype. The stream's device can reach the target. */
MUST_CHECK Error *buffer_fill(Stream *stream, const Buffer *target, const void *element);
