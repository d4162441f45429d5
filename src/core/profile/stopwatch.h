/* Times a device's operations for the profiler, each between two events on its own stream.
 * No failure here fails the operation: that one is counted, and stays untimed. */
#pragma once

#include "core/runtime/operation.h"

/* For the profiler's Observer. */
void stopwatch_prepare(Operation *operation);
void stopwatch_start(Operation *operation);
void stopwatch_stop(Operation *operation, bool was_queued);

/* Waits for the timed operations that were queued after `serial` was given out. */
MUST_CHECK Error *stopwatch_wait(Device *device, uint64_t serial);

/* Gives the profiler the times of all that has finished. */
void stopwatch_collect(Device *device);

/* Forgets what has not. Neither of these waits. */
void stopwatch_clear(Device *device);
