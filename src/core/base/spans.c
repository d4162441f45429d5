/* A sorted array of disjoint ranges, bounded so that an update stays cheap. */
#include "core/base/spans.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 8, MAX_SPANS = 4096 };

static Span *items_of(const Spans *spans) {
  return spans->many ? spans->many : (Span *)&spans->single;
}

static bool contains(Range outer, Range inner) {
  return outer.begin <= inner.begin && inner.end <= outer.end;
}

static Span join(Span a, Span b) {
  return (Span){{a.range.begin < b.range.begin ? a.range.begin : b.range.begin,
                 a.range.end > b.range.end ? a.range.end : b.range.end},
                a.ticket > b.ticket ? a.ticket : b.ticket};
}

static uint32_t first_ending_after(const Spans *spans, uint64_t address) {
  const Span *items = items_of(spans);
  uint32_t low = 0, high = spans->count;
  while (low < high) {
    uint32_t middle = (low + high) / 2;
    if (items[middle].range.end > address)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

static bool grow(Spans *spans) {
  uint32_t capacity = spans->many ? 2 * spans->capacity : FIRST_CAPACITY;
  Span *many = capacity > MAX_SPANS ? NULL : realloc(spans->many, capacity * sizeof *many);
  if (!many) return false;
  if (!spans->many) many[0] = spans->single;
  spans->many = many;
  spans->capacity = capacity;
  return true;
}

/* Leaves the array about half empty, so that this is rare. */
static void make_room(Spans *spans, Ticket finished) {
  uint32_t kept = 0;
  for (uint32_t i = 0; i < spans->count; i++)
    if (spans->many[i].ticket > finished) spans->many[kept++] = spans->many[i];
  spans->count = kept;
  if (kept <= spans->capacity / 2 || grow(spans)) return;
  for (uint32_t i = 0; i < kept; i += 2)
    spans->many[i / 2] = i + 1 < kept ? join(spans->many[i], spans->many[i + 1]) : spans->many[i];
  spans->count = (kept + 1) / 2;
}

/* Needs room for two more: the new span can split an old one. */
static void insert(Spans *spans, Span span) {
  Span *items = spans->many, pieces[3];
  uint32_t first = first_ending_after(spans, span.range.begin), end = first, count = 0;
  while (end < spans->count && items[end].range.begin < span.range.end) end++;
  if (first < end && items[first].range.begin < span.range.begin)
    pieces[count++] = (Span){{items[first].range.begin, span.range.begin}, items[first].ticket};
  pieces[count++] = span;
  if (first < end && items[end - 1].range.end > span.range.end)
    pieces[count++] = (Span){{span.range.end, items[end - 1].range.end}, items[end - 1].ticket};
  if (first + count != end)
    memmove(items + first + count, items + end, (spans->count - end) * sizeof *items);
  memcpy(items + first, pieces, count * sizeof *items);
  spans->count = spans->count - (end - first) + count;
}

void spans_set(Spans *spans, Range range, Ticket ticket, Ticket finished) {
  Span span = {range, ticket};
  if (!spans->many) {
    bool replaces = spans->single.ticket <= finished || contains(range, spans->single.range);
    if (replaces || !grow(spans)) {
      spans->single = replaces ? span : join(spans->single, span);
      spans->count = 1;
      return;
    }
  }
  if (spans->count + 2 > spans->capacity) make_room(spans, finished);
  insert(spans, span);
}

Ticket spans_latest(const Spans *spans, Range range) {
  const Span *items = items_of(spans);
  Ticket latest = 0;
  for (uint32_t i = first_ending_after(spans, range.begin);
       i < spans->count && items[i].range.begin < range.end; i++)
    if (items[i].ticket > latest) latest = items[i].ticket;
  return latest;
}

bool spans_lie_within(const Spans *spans, Range range) {
  const Span *items = items_of(spans);
  return !spans->count ||
         contains(range, (Range){items[0].range.begin, items[spans->count - 1].range.end});
}

void spans_clear(Spans *spans) {
  free(spans->many);
  *spans = (Spans){0};
}
