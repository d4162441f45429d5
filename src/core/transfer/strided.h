/* Copies and fills by kernel, for the views that the driver's own calls do not suit. */
#pragma once

#include "core/runtime/buffer.h"
#include "core/transfer/strided_shared.h"

/* The views are simplified and not empty, and the stream's device can reach them. */
MUST_CHECK Error *strided_copy(Stream *stream, const Buffer *target, const Buffer *source);
MUST_CHECK Error *strided_fill(Stream *stream, const Buffer *target, const void *element);

/* Copies at most MAX_PIECES views of one dtype and one allocation to the same places in another
 * allocation of that size. They may be empty. */
MUST_CHECK Error *strided_copy_pieces(Stream *stream, Allocation *target, const Buffer *views,
                                      int count);
