/* What a runtime tells the one that measures it, while Runtime.observer is set. No call can fail.
 */
#pragma once

#include "core/runtime/operation.h"

struct Observer {
  /* For each kernel, copy, fill and graph that is to run. `prepare` comes before its waits are
   * inserted, and may itself wait. `start` and `stop` come around the driver call, in the device's
   * context; after a failure `stop` comes alone. */
  void (*prepare)(Operation *operation);
  void (*start)(Operation *operation);
  void (*stop)(Operation *operation, bool was_queued);

  void (*allocated)(Runtime *runtime);
  /* The script has waited for a compile since `start`, by clock_nanoseconds. `name` may be NULL. */
  void (*compiled)(Runtime *runtime, const char *name, uint64_t start, bool was_cached);
};
