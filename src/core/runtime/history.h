/* Which streams last read and wrote each range of a resource. */
#pragma once

#include "core/base/spans.h"
#include "driver/error.h"

#include <stddef.h>

typedef struct Resource Resource;
typedef struct Stream Stream;

typedef enum Access { ACCESS_READ, ACCESS_WRITE } Access;

typedef struct Use {
  Resource *resource;
  Range range;
  Access access;
  bool needs_contents; /* a read, or a write that is known to read too; see unwritten.h */
} Use;

/* Work that will read a resource, and has been put off. */
typedef struct Reader {
  struct Reader *next, **link;
} Reader;

/* One stream's part of a history. */
typedef struct Trail {
  struct Trail *next;
  Stream *stream; /* held */
  Ticket latest;
  Spans spans[2]; /* by Access */
} Trail;

/* Zeroed memory is an empty history. */
typedef struct History {
  Trail *trails;
  size_t unfinished;        /* how many trails were left when their streams were last asked */
  struct History *recorded; /* what the graph now being recorded has done, kept apart */
  uint64_t serial;          /* names its contents in the journal of watch.h, or is 0 */
  uint64_t journaled;       /* the position there of the last write */
  uint64_t made_in;         /* the serial of the recording that allocated the memory, or 0 */
  Range unwritten;          /* see unwritten.h */
  Reader *readers;          /* the newest first; a write lets the runtime's guard see to them */
} History;

static inline void history_add_reader(History *history, Reader *reader) {
  *reader = (Reader){history->readers, &history->readers};
  if (reader->next) reader->next->link = &reader->next;
  history->readers = reader;
}

static inline void reader_remove(Reader *reader) {
  *reader->link = reader->next;
  if (reader->next) reader->next->link = reader->link;
}

/* Makes `stream` wait for all that conflicts with the access, and notes it as the next operation
 * of that stream. */
MUST_CHECK Error *history_order(History *history, Stream *stream, Range range, Access access);

/* All that history_order has to do if only this stream is in the history, and its last such access
 * had the same range. Otherwise it returns false. `ticket` is that of the stream's next operation.
 */
static inline bool history_renew(History *history, const Stream *stream, Ticket ticket,
                                 const Use *use) {
  Trail *own = history->trails;
  if (!own || own->stream != stream || own->next) return false;
  Spans *spans = &own->spans[use->access];
  if (spans->many || !spans->count || spans->single.range.begin != use->range.begin ||
      spans->single.range.end != use->range.end)
    return false;
  spans->single.ticket = own->latest = ticket;
  return true;
}

/* The waits of history_order, for work that is not ours to note. */
MUST_CHECK Error *history_follow(const History *history, Stream *stream, Range range,
                                 Access access);

/* Fills an empty history with the unfinished work on a range. False without memory. */
bool history_copy(History *copy, const History *history, Range range);

/* Makes the host wait for all that conflicts with the access. */
MUST_CHECK Error *history_wait(History *history, Range range, Access access);

/* Tells whether history_wait would return at once. */
MUST_CHECK Error *history_query(History *history, Range range, Access access, bool *ready);

/* Our own open stream whose last operation conflicts with the access, or NULL. Work that is queued
 * there waits for nothing that it need not. */
Stream *history_last_stream(const History *history, Range range, Access access);

/* The open stream that has done all the work that may be unfinished, or NULL. */
Stream *history_only_stream(const History *history);

void history_clear(History *history);
