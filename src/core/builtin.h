/* luacuda's own kernels, which are templates in embedded .cuh files. */
#pragma once

#include "core/kernel.h"

/* Compiles an instance the first time: builtin_kernel(device, "cuda/kernels/strided.cuh",
 * "copy<4>", &kernel). The runtime keeps the kernel. */
MUST_CHECK Error *builtin_kernel(Device *device, const char *file, const char *instance,
                                 const Kernel **kernel);

void builtins_free(Runtime *runtime);
