/* A map from byte ranges to the last ticket that touched them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An operation's place in its stream, counted from 1. */
typedef uint64_t Ticket;

/* The addresses from `begin` up to, but not including, `end`. */
typedef struct Range {
  uint64_t begin, end;
} Range;

#define WHOLE_RANGE ((Range){0, UINT64_MAX})

static inline bool ranges_overlap(Range a, Range b) { return a.begin < b.end && b.begin < a.end; }

static inline size_t range_size(Range range) { return range.end - range.begin; }

static inline void range_widen(Range *range, Range added) {
  if (added.begin == added.end) return;
  if (range->begin == range->end) *range = added;
  if (added.begin < range->begin) range->begin = added.begin;
  if (added.end > range->end) range->end = added.end;
}

typedef struct Span {
  Range range;
  Ticket ticket;
} Span;

/* Sorted and disjoint. Zeroed memory is an empty map. Most maps hold one span, in `single`. */
typedef struct Spans {
  uint32_t count, capacity;
  Span *many;
  Span single;
} Spans;

/* Gives `range` the newest ticket. Spans up to the ticket `finished` may be forgotten. When the map
 * cannot grow it joins neighbours, which can only make a later answer too recent, never too old. */
void spans_set(Spans *spans, Range range, Ticket ticket, Ticket finished);

/* The newest ticket in `range`, or 0. */
Ticket spans_latest(const Spans *spans, Range range);

bool spans_lie_within(const Spans *spans, Range range);
void spans_clear(Spans *spans);
