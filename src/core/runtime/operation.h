/* Queues work so that the result is that of running everything in the order written.
 *
 *   Use uses[] = {buffer_use(target, ACCESS_WRITE), buffer_use(source, ACCESS_READ)};
 *   Operation copy = {.kind = OPERATION_COPY, .stream = stream, .uses = uses, .use_count = 2};
 *   return QUEUE(&copy, MemcpyAsync, target->address, source->address, size, copy.handle);
 *
 * All device work goes this way, which also makes it part of a graph that is being recorded. */
#pragma once

#include "core/runtime/resource.h"
#include "core/runtime/stream.h"

static inline Use resource_use(Resource *resource, Access access) {
  return (Use){resource, resource->range, access, access == ACCESS_READ};
}

typedef enum OperationKind {
  OPERATION_MEMORY, /* an allocation or a free: never part of a graph */
  OPERATION_SIGNAL, /* an event, a wait or a callback: takes no time of its own */
  OPERATION_KERNEL, /* from here on, profiles count them, and they have a name */
  OPERATION_COPY,
  OPERATION_FILL,
  OPERATION_GRAPH
} OperationKind;

typedef struct Operation {
  OperationKind kind;
  const char *name; /* the kernel's, or the direction of a copy */
  uint64_t bytes;   /* copied or filled */
  Stream *stream;   /* operation_begin replaces it with its stand-in during a recording */
  const Use *uses;
  size_t use_count;
  Mailbox *mailboxes; /* where its kernels report a failure, or NULL; see watch.h */
  CUstream handle;    /* set by operation_begin: where the driver call goes */
  void *observation;  /* the observer's own */
} Operation;

/* Inserts the waits and enters the device's context. On success operation_end must follow, with
 * the result of the driver function `call`, and no Lua may run in between. */
MUST_CHECK Error *operation_begin(Operation *operation);
MUST_CHECK Error *operation_end(Operation *operation, CUresult result, const char *call);

/* An operation that only waits: for work that a library or the host queues on the stream. */
MUST_CHECK Error *operation_note(Operation *operation);

#define QUEUE(operation, function, ...)                                                            \
  (operation_begin(operation)                                                                      \
       ?: operation_end(operation, (operation)->stream->device->driver->function(__VA_ARGS__),     \
                        "cu" #function))

/* Makes the host wait until it may touch the range itself. */
MUST_CHECK Error *use_wait(Use use);
