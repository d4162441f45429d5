/* What comes of a piece of work: a journal of what each operation read and wrote, and the stains
 * that spread through it from one operation's results to all that is computed from them. */
#pragma once

#include "core/base/spans.h"
#include "driver/error.h"

#include <stddef.h>

/* Some bytes of a history, or some tickets of a stream. `key` is the serial of either. */
typedef struct Subject {
  uint64_t key;
  Range range;
} Subject;

#define NO_SUBJECT ((Subject){0})

typedef struct Touch {
  Subject subject;
  bool is_input, is_output;
  bool is_last; /* of its operation */
} Touch;

/* A position counts all touches that there have been, from 1. Zeroed memory is an empty journal. */
typedef struct Journal {
  Touch *touches;
  size_t count, capacity;
  uint64_t dropped;
} Journal;

static inline uint64_t journal_end(const Journal *journal) {
  return journal->dropped + journal->count + 1;
}

static inline Touch *journal_at(const Journal *journal, uint64_t position) {
  return &journal->touches[position - journal->dropped - 1];
}

/* Drops what comes before the position `kept`, and makes room for `count` more touches. */
MUST_CHECK Error *journal_make_room(Journal *journal, uint64_t kept, size_t count);

/* Sorted by key. Zeroed memory is an empty set. One that could not grow covers everything. */
typedef struct Stains {
  Subject *subjects;
  size_t count, capacity;
  bool covers_all;
} Stains;

void stains_add(Stains *stains, Subject subject);
void stains_remove(Stains *stains, uint64_t key);
bool stains_cover(const Stains *stains, Subject subject);

/* Whether the operation that starts at `first` has a stained input. */
bool stains_reach(const Stains *stains, const Touch *first);

/* Adds the outputs of the operation at `position`, and returns the position after it. */
uint64_t stains_add_outputs(Stains *stains, const Journal *journal, uint64_t position);

/* Follows the operations from `position` to the end of the journal. */
void stains_spread(Stains *stains, const Journal *journal, uint64_t position);
