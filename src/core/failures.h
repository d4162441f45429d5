/* How a failed check in a Lua kernel reaches the host. The first thread to fail writes a report
 * into pinned memory, so looking for one costs a single load. lua/cuda/compiler/runtime.cuh is the
 * device's side. */
#pragma once

#include "core/device.h"

/* The code of its error, whose message starts with the line in the kernel. */
enum { ERROR_IN_LUA_KERNEL = -3 };

/* What a launch passes to its kernel: lua::Failures. */
typedef struct Failures {
  CUdeviceptr flags;
  uint32_t launch_line;
  uint16_t launch_file, launch;
} Failures;

/* Readies a launch that the script makes at `file` and `line`; `file` may be NULL. */
MUST_CHECK Error *failures_arm(Device *device, const char *file, int line, Failures *failures);

/* The failure that has been reported since the last call, if any. Then this first waits for the
 * device, so that the threads and launches that fail along with it do not raise again. */
MUST_CHECK Error *failures_take(Device *device);
