/* When recipes run that nothing has asked for: at a wait, before another stream is used, and before
 * they grow too long or too many, or keep too much memory alive. */
#pragma once

#include "core/array/fusing/evaluate.h"

/* Queues every recipe that nothing has taken. One that fails twice is left until it is asked for.
 */
MUST_CHECK Error *fusion_flush(Fusion *fusion);

/* Leaves them all until they are asked for. */
void fusion_forget_unused(Fusion *fusion);

/* Flushes, and then stores every other recipe too. */
MUST_CHECK Error *fusion_store_all(Fusion *fusion);

/* Stores a value that is asked for. */
MUST_CHECK Error *fusion_demand(Fusion *fusion, Value *value);

/* Stores the recipes that would give up more memory than they take. */
void fusion_shed(Fusion *fusion);

MUST_CHECK Error *fusion_change_stream(Fusion *fusion, Stream *stream);

/* Comes before a value is made, written or asked for again. */
MUST_CHECK static inline Error *fusion_use_stream(Fusion *fusion, Stream *stream) {
  return fusion->stream == stream ? NULL : fusion_change_stream(fusion, stream);
}

/* Takes a new recipe: it runs now if its inputs may change unseen, and is otherwise put off. */
MUST_CHECK Error *fusion_schedule(Fusion *fusion, Value *value, bool must_run);
