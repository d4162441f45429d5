/* A history is one trail for each stream whose work on the resource may be unfinished. */
#include "core/runtime/history.h"

#include "core/runtime/stream.h"

#include <stdlib.h>

enum { FEW_TRAILS = 64 };

static void drop_trail(Trail **link) {
  Trail *trail = *link;
  *link = trail->next;
  spans_clear(&trail->spans[ACCESS_READ]);
  spans_clear(&trail->spans[ACCESS_WRITE]);
  stream_release(trail->stream);
  free(trail);
}

static bool is_finished(const Trail *trail) { return trail->latest <= trail->stream->finished; }

/* The last unfinished operation of the trail that the access must come after, or 0. */
static Ticket conflict(const Trail *trail, Range range, Access access) {
  if (range.begin == range.end) return 0;
  Ticket written = spans_latest(&trail->spans[ACCESS_WRITE], range);
  Ticket read = access == ACCESS_WRITE ? spans_latest(&trail->spans[ACCESS_READ], range) : 0;
  Ticket ticket = read > written ? read : written;
  return ticket > trail->stream->finished ? ticket : 0;
}

/* Puts the stream's trail first, where the next operation is likely to look for it. */
static Trail *bring_forward(History *history, Stream *stream) {
  Trail **link = &history->trails;
  while (*link && (*link)->stream != stream) link = &(*link)->next;
  Trail *trail = *link;
  if (trail) {
    *link = trail->next;
  } else {
    if (!(trail = malloc(sizeof *trail))) return NULL;
    *trail = (Trail){.stream = stream};
    stream_retain(stream);
  }
  trail->next = history->trails;
  return history->trails = trail;
}

/* Every use walks all the trails, and a script that never waits does not learn that their work has
 * ended. So the streams are asked, whenever the trails have doubled. */
static void drop_finished_trails(History *history) {
  history->unfinished = 0;
  for (Trail **link = &history->trails->next; *link;) {
    Stream *stream = (*link)->stream;
    bool finished = false;
    runtime_defer(stream->device->runtime, stream_query(stream, (*link)->latest, &finished));
    if (finished) {
      drop_trail(link);
    } else {
      link = &(*link)->next;
      history->unfinished++;
    }
  }
}

Error *history_order(History *history, Stream *stream, Range range, Access access) {
  if (range.begin == range.end) return NULL;
  Trail *own = bring_forward(history, stream);
  if (!own) return error_no_memory();
  own->latest = stream->queued + 1;
  spans_set(&own->spans[access], range, own->latest, stream->finished);

  size_t count = 0;
  for (Trail **link = &own->next; *link; count++) {
    Trail *trail = *link;
    Ticket ticket = conflict(trail, range, access);
    if (ticket) TRY(stream_follow(stream, trail->stream, ticket));
    /* Whoever would have waited for a trail that this write covers now waits for the write. */
    bool covered = access == ACCESS_WRITE && spans_lie_within(&trail->spans[ACCESS_READ], range) &&
                   spans_lie_within(&trail->spans[ACCESS_WRITE], range);
    if (covered || is_finished(trail))
      drop_trail(link);
    else
      link = &trail->next;
  }
  if (count < history->unfinished) history->unfinished = count;
  if (count > FEW_TRAILS + 2 * history->unfinished && !stream->capturing)
    drop_finished_trails(history);
  return NULL;
}

Error *history_follow(const History *history, Stream *stream, Range range, Access access) {
  for (const Trail *trail = history->trails; trail; trail = trail->next)
    TRY(stream_follow(stream, trail->stream, conflict(trail, range, access)));
  return NULL;
}

bool history_copy(History *copy, const History *history, Range range) {
  for (const Trail *trail = history->trails; trail; trail = trail->next) {
    Ticket ticket = conflict(trail, range, ACCESS_WRITE);
    if (!ticket) continue;
    Trail *copied = bring_forward(copy, trail->stream);
    if (!copied) return false;
    copied->latest = ticket;
    spans_set(&copied->spans[ACCESS_WRITE], range, ticket, 0);
  }
  return true;
}

Error *history_wait(History *history, Range range, Access access) {
  for (Trail *trail = history->trails; trail; trail = trail->next)
    TRY(stream_wait(trail->stream, conflict(trail, range, access)));
  return NULL;
}

Error *history_query(History *history, Range range, Access access, bool *ready) {
  *ready = true;
  for (Trail *trail = history->trails; trail && *ready; trail = trail->next)
    TRY(stream_query(trail->stream, conflict(trail, range, access), ready));
  return NULL;
}

Stream *history_last_stream(const History *history, Range range, Access access) {
  for (const Trail *trail = history->trails; trail; trail = trail->next)
    if (!trail->stream->closed && !trail->stream->foreign &&
        conflict(trail, range, access) == trail->stream->queued)
      return trail->stream;
  return NULL;
}

Stream *history_only_stream(const History *history) {
  const Trail *first = history->trails;
  if (!first || first->stream->closed) return NULL;
  for (const Trail *trail = first->next; trail; trail = trail->next)
    if (!is_finished(trail)) return NULL;
  return first->stream;
}

void history_clear(History *history) {
  while (history->trails) drop_trail(&history->trails);
}
