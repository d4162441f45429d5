/* The checks of built-in kernels, which are reported as those of a Lua kernel are. */
#pragma once

#include "core/array/complaint_shared.h"
#include "core/kernel/launch.h"

/* Where the script asked for the work. */
typedef struct ScriptLine {
  const char *file; /* may be NULL */
  int line;
} ScriptLine;

/* For a complaint among the launch's parameters. In the text, which has at most 80 bytes, %d stands
 * for each value that the kernel reports. With NULL the launch cannot fail. */
MUST_CHECK Error *complaint_prepare(Complaint *complaint, Launch *launch, ScriptLine where,
                                    const char *text);
