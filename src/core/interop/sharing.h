/* Device memory that two processes use. */
#pragma once

#include "core/interop/share_handle.h"

/* Waits for the work on the buffer, which the other process could not. */
MUST_CHECK Error *sharing_export(const Buffer *buffer, Shared *shared);

/* The device that the memory is on, or NULL if this process does not see it. */
MUST_CHECK Error *sharing_find_device(Runtime *runtime, const Shared *shared, Device **device);

/* Maps the memory on `device`. On failure buffer->allocation is NULL. */
MUST_CHECK Error *sharing_open(Device *device, const Shared *shared, Buffer *buffer);
