/* The temporary buffers of one piece of work that takes several steps.
 *
 *   Scratch scratch = {.stream = stream};
 *   return scratch_end(&scratch, queue_the_steps(&scratch)); */
#pragma once

#include "core/runtime/buffer.h"

enum { MAX_SCRATCH_BUFFERS = 8 };

typedef struct Scratch {
  Stream *stream; /* of the work */
  int count;
  Allocation *held[MAX_SCRATCH_BUFFERS];
} Scratch;

/* These make contiguous buffers, which last until scratch_end. */
MUST_CHECK Error *scratch_empty(Scratch *scratch, Dtype dtype, const Shape *shape, Buffer *buffer);
MUST_CHECK Error *scratch_zeros(Scratch *scratch, Dtype dtype, int64_t count, Buffer *buffer);

/* Replaces a view that is not contiguous with a copy that is. */
MUST_CHECK Error *scratch_pack(Scratch *scratch, Buffer *view);

/* Work along the last axis of contiguous buffers of one shape, which is not empty. */
typedef Error *RowWork(Scratch *scratch, const Buffer *target, const Buffer *source);

/* Does such work along any axis of any views, by way of copies where it must. */
MUST_CHECK Error *scratch_along(Scratch *scratch, RowWork *work, const Buffer *target,
                                const Buffer *source, int axis);

/* Releases the buffers, and returns `error`. */
MUST_CHECK Error *scratch_end(Scratch *scratch, Error *error);
