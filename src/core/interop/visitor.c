/* The host's streams that a runtime has met, remembered so that their events can be used again. */
#include "core/interop/visitor.h"

#include <stdlib.h>

/* With this many known, a new one makes those with no unfinished work be forgotten. */
enum { MANY_VISITORS = 32 };

struct Visitor {
  Visitor *next;
  Stream *stream;        /* held */
  unsigned long long id; /* unlike the handle, it is not used again for another stream */
  bool adopted;
};

static void forget(Visitor **link) {
  Visitor *visitor = *link;
  *link = visitor->next;
  if (!visitor->adopted) stream_close(visitor->stream);
  stream_release(visitor->stream);
  free(visitor);
}

static void forget_idle(Runtime *runtime) {
  for (Visitor **link = &runtime->visitors; *link;) {
    Stream *stream = (*link)->stream;
    bool idle = stream->closed;
    if (!(*link)->adopted) runtime_defer(runtime, stream_query(stream, stream->queued, &idle));
    if (idle)
      forget(link);
    else
      link = &(*link)->next;
  }
}

void visitors_dismiss(Runtime *runtime) {
  for (Visitor *visitor = runtime->visitors; visitor; visitor = visitor->next) {
    if (visitor->adopted) continue;
    error_free(stream_wait(visitor->stream, visitor->stream->queued));
    stream_note_finished(visitor->stream, visitor->stream->queued);
  }
  forget_idle(runtime);
}

/* A primary context that is not active has no streams, and is left alone. */
static Error *find_device(Device *home, CUstream handle, Device **found) {
  CUcontext context = NULL;
  TRY(DEVICE_CALL(home, StreamGetCtx, handle, &context));
  Runtime *runtime = home->runtime;
  for (Device *device = runtime->devices; device < runtime->devices + runtime->device_count;
       device++) {
    int active = 0;
    if (!device->context)
      TRY(DRIVER_CALL(device->driver, DevicePrimaryCtxGetState, device->handle, &(unsigned){0},
                      &active));
    if (active) TRY(device_open(device));
    if (device->context != context) continue;
    *found = device;
    return NULL;
  }
  return error_new("the stream is not of a device's primary context, which luacuda shares with the "
                   "CUDA runtime; make it under cuDevicePrimaryCtxRetain's");
}

static Error *identify(Device *home, CUstream handle, unsigned long long *id) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  TRY(device_push(home));
  const Driver *driver = home->driver;
  CUresult result = driver->StreamIsCapturing(handle, &capture);
  if (!result && !capture) result = driver->StreamGetId(handle, id);
  TRY(device_pop(home, result, "asking about the host's stream"));
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE)
    return error_with_code(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                           "the host's stream is being captured into a graph, which the work of "
                           "scripts cannot join");
  return NULL;
}

static Error *add_visitor(Device *home, CUstream handle, unsigned long long id, bool adopted) {
  Runtime *runtime = home->runtime;
  size_t count = 0;
  for (const Visitor *known = runtime->visitors; known; known = known->next) count++;
  if (count >= MANY_VISITORS) forget_idle(runtime);

  Device *device = NULL;
  TRY(find_device(home, handle, &device));
  Visitor *visitor = malloc(sizeof *visitor);
  if (!visitor) return error_no_memory();
  *visitor = (Visitor){.next = runtime->visitors, .id = id, .adopted = adopted};
  Error *error = stream_wrap(device, handle, &visitor->stream);
  if (error) {
    free(visitor);
    return error;
  }
  stream_retain(visitor->stream);
  runtime->visitors = visitor;
  return NULL;
}

Error *visitor_adopt(Device *home, CUstream handle, Stream **stream) {
  unsigned long long id = 0;
  TRY(identify(home, handle, &id));
  TRY(add_visitor(home, handle, id, true));
  *stream = home->runtime->visitors->stream;
  return NULL;
}

static Error *find_visitor(Device *home, CUstream handle, Visitor **visitor) {
  unsigned long long id = 0;
  TRY(identify(home, handle, &id));
  for (*visitor = home->runtime->visitors; *visitor; *visitor = (*visitor)->next)
    if ((*visitor)->id == id && !(*visitor)->stream->closed) return NULL;
  TRY(add_visitor(home, handle, id, false));
  *visitor = home->runtime->visitors;
  return NULL;
}

/* Not an Operation, which a recording would send into its graph. */
static Error *note_work(const Visitor *visitor, Use use) {
  Stream *stream = visitor->stream;
  Error *error = history_order(use.resource->history, stream, use.range, use.access);
  stream_advance(stream);
  if (visitor->adopted) return error;
  /* Waiting for the device means waiting for our own streams. */
  list_remove(&stream->busy);
  return error ?: stream_mark(stream);
}

/* In both directions, what cannot be ordered on the device is waited for. */
Error *visitor_hand_over(CUstream handle, Use use) {
  Device *home = use.resource->device;
  Visitor *visitor = NULL;
  Error *error = find_visitor(home, handle, &visitor) ?: note_work(visitor, use);
  if (!error || error->code == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED ||
      error->code == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
    return error;
  error_free(DEVICE_CALL(home, StreamSynchronize, handle));
  if (visitor) stream_note_finished(visitor->stream, visitor->stream->queued);
  return error;
}

Error *visitor_take_over(CUstream handle, Use use) {
  History *history = use.resource->history;
  Visitor *visitor = NULL;
  Error *error = find_visitor(use.resource->device, handle, &visitor)
                     ?: history_follow(history, visitor->stream, use.range, use.access);
  if (error) error_free(history_wait(history, use.range, use.access));
  return error;
}
