/* Holds a stream for a moment, so that an event and a launch reach the GPU back to back.
 *
 * An idle stream stamps an event at once, microseconds before the next launch arrives. The gate is
 * a kernel of one thread that spins until the host opens it. It also gives way by itself, since the
 * launch that it waits for may in turn wait for the device. */
#pragma once

#include "core/runtime/device.h"

enum { GATE_TIMEOUT = 1000000 /* nanoseconds */ };

/* Zeroed memory is a gate that is not loaded. */
typedef struct Gate {
  CUmodule module;
  CUfunction function;
  _Atomic uint64_t *opened; /* pinned: the number of the last hold that may end */
  CUdeviceptr opened_address;
  uint64_t holds;
} Gate;

/* Both can wait for kernels that are running. Unload it after a failure too. */
MUST_CHECK Error *gate_load(Gate *gate, Device *device);
void gate_unload(Gate *gate, Device *device);

/* In the device's context. */
CUresult gate_hold(Gate *gate, const Driver *driver, CUstream stream);

static inline void gate_open(Gate *gate) { atomic_store(gate->opened, gate->holds); }
