/* Memory that was made in a recording, and so far is written only by work that has not run.
 *
 * Its history has the range. Work that needs the contents is refused, and any other write, a replay
 * too, takes from the range. What remains of it is never more than is truly unwritten. */
#pragma once

#include "core/runtime/resource.h"

/* For memory that has just been allocated. */
void unwritten_reset(Resource *resource);

/* At the end of the recording with that serial, for all that it writes of one resource. */
void unwritten_add(Use write, uint64_t recording);

static inline bool is_unwritten(const Resource *resource) {
  return __builtin_expect(resource->history->unwritten.end != 0, false);
}

/* For the uses of one piece of work that is about to run, if any resource of them is_unwritten. */
MUST_CHECK Error *unwritten_admit(const Use *uses, size_t count);
