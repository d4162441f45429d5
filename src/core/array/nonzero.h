/* The positions at which a mask is true. Their number sizes the result, so this takes two steps. In
 * both the mask is a contiguous bool buffer, and not empty. */
#pragma once

#include "core/array/complaint.h"
#include "core/runtime/buffer.h"

/* The shape of the int64 buffer that passes from one step to the next. */
Shape nonzero_tally_shape(const Buffer *mask);

/* The last element of the tally is then the number of positions. */
MUST_CHECK Error *nonzero_count(Stream *stream, const Buffer *tally, const Buffer *mask);

/* Fills a new int64 buffer, which has a row of that many for each of the mask's axes. They count
 * from 1, and come in row-major order. A caller that has not read the number gives `mismatch`: if
 * the rows have another length they get zeros, and that text is reported with the number and the
 * length. */
MUST_CHECK Error *nonzero_list(Stream *stream, const Buffer *positions, const Buffer *tally,
                               const Buffer *mask, ScriptLine where, const char *mismatch);
