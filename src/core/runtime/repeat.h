/* Tells when a launch need not be an operation of its own.
 *
 * A kernel that follows itself, with the same uses, needs the same waits and leaves the same
 * histories. So it can share the earlier ticket and mailbox, as long as nobody has waited for that.
 * Anything that conflicted with it in between has, and so has marked or finished it.
 *
 * Uses are compared by address, which a new resource may take over, so a disposal ends repeats. */
#pragma once

#include "core/runtime/operation.h"

static inline bool repeats_last_kernel(const Stream *stream, CUfunction function, const Use *uses,
                                       size_t use_count) {
  const LastKernel *last = &stream->last_kernel;
  const Runtime *runtime = stream->device->runtime;
  if (last->function != function || last->use_count != use_count ||
      last->ticket != stream->queued || last->ticket <= stream->marked ||
      last->ticket <= stream->finished || runtime->recording || runtime->observer)
    return false;
  for (const Use *now = uses, *then = last->uses; now < uses + use_count; now++, then++)
    if (now->resource != then->resource || now->access != then->access ||
        now->range.begin != then->range.begin || now->range.end != then->range.end ||
        now->resource->revoked)
      return false;
  return true;
}

/* After the operation has been queued. */
static inline void remember_kernel(const Operation *operation, CUfunction function,
                                   CUdeviceptr failure_flags) {
  if (operation->use_count > REMEMBERED_USES) return;
  LastKernel *last = &operation->stream->last_kernel;
  last->ticket = operation->stream->queued;
  last->function = function;
  last->failure_flags = failure_flags;
  last->use_count = operation->use_count;
  for (size_t i = 0; i < last->use_count; i++) last->uses[i] = operation->uses[i];
}
