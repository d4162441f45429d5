/* Which streams last read and wrote each range of a resource. */
#pragma once

#include "core/base/spans.h"
#include "driver/error.h"

#include <stddef.h>

typedef struct Resource Resource;
typedef struct Stream Stream;
typedef struct Trail Trail;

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

/* The same waits, for work that is not ours to note. */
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
