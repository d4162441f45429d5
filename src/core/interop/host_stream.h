/* Ordering work against the streams of a host application.
 *
 * Such a stream is ours for the length of one call, after which it may be destroyed. So its mark is
 * recorded at once, and nothing else ever uses its handle. A special handle, such as NULL, stands
 * for a default stream of the resource's device, or of `home`. */
#pragma once

#include "core/runtime/operation.h"

/* Our later work that conflicts with `use` will follow what is now queued on the stream. */
MUST_CHECK Error *host_stream_hand_over(CUstream handle, Use use);

/* The stream's later work will follow all of ours that conflicts with `use`. */
MUST_CHECK Error *host_stream_take_over(CUstream handle, Use use);

/* Wraps a stream that stays, for the caller to close. Work that we queue there needs no events to
 * be handed over or taken over. */
MUST_CHECK Error *host_stream_adopt(Device *home, CUstream handle, Stream **stream);
