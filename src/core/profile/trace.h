/* A timeline in the Chrome trace format, written as it grows and put in place when it is whole. */
#pragma once

#include "core/profile/profile.h"

/* Viewers hold a whole trace in memory. */
enum { MAX_TRACE_SPANS = 1000000 };

/* `origin` is the time on the host's clock that becomes 0. */
MUST_CHECK Error *trace_open(const char *path, uint64_t origin, Trace **trace);

/* A failure to write is kept for trace_commit. */
void trace_add_track(Trace *trace, const Stream *stream);
void trace_add_device_span(Trace *trace, const Measurement *span, const Stream *stream);
/* A span that may straddle the end of another is not nested, and gets a track apart. */
void trace_add_host_span(Trace *trace, const Measurement *span, bool is_nested);

/* How many spans came after the limit. */
uint64_t trace_dropped_spans(const Trace *trace);

MUST_CHECK Error *trace_commit(Trace *trace);

/* Accepts NULL. */
void trace_free(Trace *trace);
