/* The journal's storage, and sets of stains. */
#include "core/runtime/lineage.h"

#include <stdlib.h>
#include <string.h>

/* Past MAX_PARTS, the stains of one key are joined with what lies between them. */
enum { FIRST_TOUCHES = 4096, FIRST_STAINS = 8, MAX_PARTS = 256 };

/* Leaves the journal at least half empty, so that this is rare. */
Error *journal_make_room(Journal *journal, uint64_t kept, size_t count) {
  size_t dropped = kept - journal->dropped - 1;
  journal->count -= dropped;
  if (journal->count)
    memmove(journal->touches, journal->touches + dropped, journal->count * sizeof(Touch));
  journal->dropped += dropped;
  size_t needed = 2 * (journal->count + count);
  if (needed <= journal->capacity) return NULL;
  size_t capacity = needed + FIRST_TOUCHES;
  Touch *touches = realloc(journal->touches, capacity * sizeof *touches);
  if (!touches) return error_no_memory();
  journal->touches = touches;
  journal->capacity = capacity;
  return NULL;
}

/* The index of the first stain whose key is at least `key`. */
static size_t find(const Stains *stains, uint64_t key) {
  size_t low = 0, high = stains->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (stains->subjects[middle].key < key)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static bool grow(Stains *stains) {
  size_t capacity = stains->capacity ? 2 * stains->capacity : FIRST_STAINS;
  Subject *subjects = realloc(stains->subjects, capacity * sizeof *subjects);
  stains->covers_all |= !subjects;
  if (!subjects) return false;
  stains->subjects = subjects;
  stains->capacity = capacity;
  return true;
}

void stains_add(Stains *stains, Subject subject) {
  Range added = subject.range;
  size_t first = find(stains, subject.key), end = find(stains, subject.key + 1);
  for (size_t i = first; i < end; i++) {
    Range *range = &stains->subjects[i].range;
    if ((added.begin > range->end || range->begin > added.end) && i - first < MAX_PARTS) continue;
    if (added.begin < range->begin) range->begin = added.begin;
    if (added.end > range->end) range->end = added.end;
    return;
  }
  if (stains->count == stains->capacity && !grow(stains)) return;
  Subject *place = &stains->subjects[end];
  memmove(place + 1, place, (stains->count++ - end) * sizeof *place);
  *place = subject;
}

void stains_remove(Stains *stains, uint64_t key) {
  size_t first = find(stains, key), end = find(stains, key + 1);
  if (first == end) return;
  memmove(stains->subjects + first, stains->subjects + end,
          (stains->count - end) * sizeof(Subject));
  stains->count -= end - first;
}

bool stains_cover(const Stains *stains, Subject subject) {
  for (size_t i = find(stains, subject.key), end = find(stains, subject.key + 1); i < end; i++)
    if (ranges_overlap(stains->subjects[i].range, subject.range)) return true;
  return stains->covers_all;
}

bool stains_reach(const Stains *stains, const Touch *first) {
  for (const Touch *touch = first;; touch++) {
    if (touch->is_input && stains_cover(stains, touch->subject)) return true;
    if (touch->is_last) return false;
  }
}

uint64_t stains_add_outputs(Stains *stains, const Journal *journal, uint64_t position) {
  for (;;) {
    const Touch *touch = journal_at(journal, position++);
    if (touch->is_output) stains_add(stains, touch->subject);
    if (touch->is_last) return position;
  }
}

void stains_spread(Stains *stains, const Journal *journal, uint64_t position) {
  while (position < journal_end(journal)) {
    if (stains_reach(stains, journal_at(journal, position)))
      position = stains_add_outputs(stains, journal, position);
    else
      while (!journal_at(journal, position++)->is_last) continue;
  }
}
