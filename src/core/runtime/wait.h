/* The one way in which the host waits for a device: by asking, so that it can be interrupted. */
#pragma once

#include "core/base/clock.h"
#include "core/runtime/device.h"

/* The code of the error that ends an interrupted wait. */
enum { ERROR_INTERRUPTED = -1 };

/* What to ask about: the event, or if that is NULL the stream. */
typedef struct Milestone {
  CUevent event;
  CUstream stream;
} Milestone;

MUST_CHECK Error *milestone_query(Device *device, Milestone milestone, bool *reached);
MUST_CHECK Error *milestone_wait(Device *device, Milestone milestone);

/* Fails if the script has been interrupted. */
MUST_CHECK Error *wait_check_interrupt(Runtime *runtime);

/* One turn of a waiting loop that began at `start` (from clock_nanoseconds): it returns at once at
 * first, and sleeps later on. */
MUST_CHECK Error *wait_pause(Runtime *runtime, uint64_t start);
