/* How a failed check in a Lua kernel reaches the host. The first thread to fail writes a report
 * into pinned memory, so looking for one costs a single load. lua/cuda/compiler/runtime.cuh is the
 * device's side. */
#pragma once

#include "core/device.h"

/* The code of its error, whose message starts with the line in the kernel. */
enum { ERROR_IN_LUA_KERNEL = -3 };

/* What a kernel copies into its report, for the message. */
typedef struct Origin {
  uint8_t slot; /* tells it from the launches near it */
  uint8_t rank; /* the axes to show of a thread's position */
  uint16_t file;
  uint32_t line;
} Origin;

/* What a launch passes to its kernel: lua::Failures. */
typedef struct Failures {
  CUdeviceptr flags;
  Origin origin;
} Failures;

/* Readies a launch that the script makes at `file` and `line`; `file` may be NULL. */
MUST_CHECK Error *failures_arm(Device *device, const char *file, int line, Failures *failures);

/* The failure that has been reported and not yet taken, if any. Never waits. */
MUST_CHECK Error *failures_take(Device *device);

/* Comes before queuing anything that can fail; failures_arm calls it. If a failure has been taken,
 * this waits for the device, so that what was already queued does not raise again, and then makes
 * room for the next report. */
MUST_CHECK Error *failures_reset(Device *device);
