/* The pinned memory through which pageable bytes travel. It is ordered like any other, so waiting
 * for a range tells when that range can be used again. */
#pragma once

#include "core/runtime/buffer.h"

enum {
  STAGING_SMALL_LIMIT = 1 << 20,
  STAGING_SLOT_SIZE = 2 << 20,
  STAGING_SLOT_COUNT = 24,
};

/* A contiguous buffer with the dtype and shape of `like`, which has at most STAGING_SMALL_LIMIT
 * bytes. It is the next piece of a ring, valid until the next call. Each `access` by the device has
 * its own ring, so that a read by the host never waits for an upload that is still queued. */
MUST_CHECK Error *staging_small(const Buffer *like, Device *device, Access access, Buffer *staged);

/* The slots for large transfers, as one flat uint8 buffer, and the one to start with (modulo their
 * count). The next transfer starts `kept` slots further on. */
MUST_CHECK Error *staging_slots(Device *device, size_t kept, Buffer *slots, size_t *first);
