/* Who is told of a failed check in a Lua kernel.
 *
 * A failure stains its stream from the launch on, what the kernel wrote, and all that comes of
 * either (lineage.h). It goes, once, to the first who waits for or reads something stained. One
 * that a coroutine awaits also stays for that coroutine, whoever else runs into it. */
#pragma once

#include "core/runtime/watch.h"

/* A coroutine's claim on the failures of a stream's work, up to some ticket. */
typedef struct Await {
  Link link; /* in Runtime.awaits while the coroutine waits */
  Subject end;
} Await;

/* Stands for the stream's work so far. */
static inline Subject stream_end(const Stream *stream) {
  return (Subject){stream->serial, {stream->queued, stream->queued + 1}};
}

static inline Subject use_subject(Use use) {
  return (Subject){use.resource->history->serial, use.range};
}

/* These give the error that is due, if any, to one who has waited for the subject; for all of a
 * device, or with NULL of all devices; and for an await. */
MUST_CHECK Error *failed_checks_take(Runtime *runtime, Subject subject);
MUST_CHECK Error *failed_checks_take_any(Runtime *runtime, const Device *device);
MUST_CHECK Error *failed_checks_take_awaited(Runtime *runtime, const Await *await);

/* One that has been reported, and that nobody awaits. */
MUST_CHECK Error *failed_checks_take_unclaimed(Runtime *runtime);

/* Keeps an error that belongs to no work for failed_checks_take_any and
 * failed_checks_take_unclaimed. */
void failed_checks_add_unclaimed(Runtime *runtime, Error *error);

/* Says that the memory's contents have ended, so that its next contents inherit nothing. */
void failed_checks_forget(Runtime *runtime, History *history);

/* For watch.c: a report has arrived; an operation has been put in the journal. */
void failed_checks_add(Runtime *runtime, const Watch *watch, Error *error);
void failed_checks_spread(Runtime *runtime, uint64_t position);
