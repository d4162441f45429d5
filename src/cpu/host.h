/* What a running kernel asks of its device: memory, textures and surfaces. */
#pragma once

#include "cpu/reference.h"

/* Runs a grid in `context`, with the lock let go meanwhile. Fills in `launch.host`. */
MUST_CHECK Error *cpu_run_grid(const Context *context, PtxLaunch launch, const Binding *bindings);
