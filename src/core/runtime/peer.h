/* Letting one device's kernels use another's memory. */
#pragma once

#include "core/runtime/device.h"

static inline bool peer_is_enabled(const Device *device, const Device *peer) {
  return device->peers >> peer->ordinal & 1;
}

MUST_CHECK Error *peer_is_possible(Device *device, Device *peer, bool *possible);

/* One way only: from kernels on `device` to memory on `peer`. Both may be repeated. */
MUST_CHECK Error *peer_enable(Device *device, Device *peer);

/* Waits for the device first. Access that somebody else gave to the context stays, for them. */
MUST_CHECK Error *peer_disable(Device *device, Device *peer);
