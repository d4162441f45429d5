/* Where to divide more recipes than should wait, or than one kernel can take.
 *
 * A cut is a moment of the past. All that was recorded before it runs, and stores the values that
 * later steps have taken: in hindsight those are known. The cut goes where they are fewest, which
 * in a loop is between two rounds, so that each piece is the same expression as the last. */
#pragma once

#include "core/array/fusing/value.h"

enum { LONGEST_PIECE = 112 }; /* in steps */

typedef struct Cut {
  uint64_t horizon; /* the first step that comes after it */
  int count;
  Value *values[LONGEST_PIECE]; /* to store, oldest first; those that nothing has taken too */
} Cut;

/* Cuts what lies beneath the goal and the recipes that nothing has taken, no later than the step
 * `horizon`. Some of them must be older than that. */
void cut_choose(Cut *cut, Fusion *fusion, Value *goal, uint64_t horizon);

/* A burden still counts what has been stored since it was estimated. This brings those of the
 * recipes that nothing has taken up to date. */
void weigh_unused(Fusion *fusion);
