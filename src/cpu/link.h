/* Images. The CPU device loads PTX text; what its linker makes is the texts of the inputs, each
 * after a comment that names it. */
#pragma once

#include "cpu/call.h"
#include "cpu/ptx/ptx.h"

/* Where a caller's JIT options want their answers. */
typedef struct JitOptions {
  unsigned count;
  const CUjit_option *keys;
  void **values;
} JitOptions;

/* Loads a NUL-terminated image, and fills the logs. Lets go of the lock meanwhile. */
CUresult cpu_load_image(const char *image, JitOptions options, PtxProgram **program);
