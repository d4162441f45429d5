/* luacuda's own kernels, which are templates in the embedded files of lua/cuda/kernels/. */
#pragma once

#include "core/launch.h"

/* Launches an instance, which the runtime compiles the first time and then keeps:
 *   builtin_launch(&launch, parameters, "cuda/kernels/strided.cuh", "copy<%zu>", size) */
MUST_CHECK Error *builtin_launch(Launch *launch, void **parameters, const char *file,
                                 const char *instance_format, ...) PRINTF_LIKE(4);

/* Starts a launch of a row of blocks. */
void builtin_init(Launch *launch, Stream *stream, const char *name, int64_t blocks,
                  int64_t threads);
