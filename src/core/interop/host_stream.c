/* The host's streams that a runtime has met, remembered so that their events can be used again. */
#include "core/interop/host_stream.h"

#include <stdlib.h>

/* With this many known, a new one makes those with no unfinished work be forgotten. */
enum { MANY_HOST_STREAMS = 32 };

typedef struct HostStream {
  struct HostStream *next;
  Stream *stream;        /* held */
  unsigned long long id; /* unlike the handle, it is not used again for another stream */
  bool adopted;
} HostStream;

static void forget(HostStream **link) {
  HostStream *host = *link;
  *link = host->next;
  if (!host->adopted) stream_close(host->stream);
  stream_release(host->stream);
  free(host);
}

static void forget_idle(Runtime *runtime, HostStream **list) {
  for (HostStream **link = list; *link;) {
    Stream *stream = (*link)->stream;
    bool idle = stream->closed;
    if (!(*link)->adopted) runtime_defer(runtime, stream_query(stream, stream->queued, &idle));
    if (idle)
      forget(link);
    else
      link = &(*link)->next;
  }
}

/* Waits for what has been handed over, and forgets all streams but the open adopted ones. */
static void forget_all(void *attachment, void *runtime) {
  HostStream **list = attachment;
  for (HostStream *host = *list; host; host = host->next) {
    if (host->adopted) continue;
    error_free(stream_wait(host->stream, host->stream->queued));
    stream_note_finished(host->stream, host->stream->queued);
  }
  forget_idle(runtime, list);
}

static const AttachmentType HOST_STREAMS = {sizeof(HostStream *), {[ON_DEVICE_CLOSE] = forget_all}};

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

static Error *add_host_stream(Device *home, CUstream handle, unsigned long long id, bool adopted,
                              HostStream **added) {
  Runtime *runtime = home->runtime;
  HostStream **list = attachment_get(&runtime->attachments, &HOST_STREAMS, runtime);
  if (!list) return error_no_memory();
  size_t count = 0;
  for (const HostStream *known = *list; known; known = known->next) count++;
  if (count >= MANY_HOST_STREAMS) forget_idle(runtime, list);

  Device *device = NULL;
  TRY(find_device(home, handle, &device));
  HostStream *host = malloc(sizeof *host);
  if (!host) return error_no_memory();
  *host = (HostStream){.next = *list, .id = id, .adopted = adopted};
  Error *error = stream_wrap(device, handle, &host->stream);
  if (error) {
    free(host);
    return error;
  }
  stream_retain(host->stream);
  *added = *list = host;
  return NULL;
}

Error *host_stream_adopt(Device *home, CUstream handle, Stream **stream) {
  unsigned long long id = 0;
  TRY(identify(home, handle, &id));
  HostStream *host;
  TRY(add_host_stream(home, handle, id, true, &host));
  *stream = host->stream;
  return NULL;
}

static Error *find_host_stream(Device *home, CUstream handle, HostStream **host) {
  unsigned long long id = 0;
  TRY(identify(home, handle, &id));
  HostStream **list = attachment_find(home->runtime->attachments, &HOST_STREAMS);
  for (*host = list ? *list : NULL; *host; *host = (*host)->next)
    if ((*host)->id == id && !(*host)->stream->closed) return NULL;
  return add_host_stream(home, handle, id, false, host);
}

/* Not an Operation, which a recording would send into its graph. */
static Error *note_work(const HostStream *host, Use use) {
  Stream *stream = host->stream;
  Error *error = history_order(use.resource->history, stream, use.range, use.access);
  stream_advance(stream);
  if (host->adopted) return error;
  /* Waiting for the device means waiting for our own streams. */
  list_remove(&stream->busy);
  return error ?: stream_mark(stream);
}

/* In both directions, what cannot be ordered on the device is waited for. */
Error *host_stream_hand_over(CUstream handle, Use use) {
  Device *home = use.resource->device;
  HostStream *host = NULL;
  Error *error = find_host_stream(home, handle, &host) ?: note_work(host, use);
  if (!error || error->code == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED ||
      error->code == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
    return error;
  error_free(DEVICE_CALL(home, StreamSynchronize, handle));
  if (host) stream_note_finished(host->stream, host->stream->queued);
  return error;
}

Error *host_stream_take_over(CUstream handle, Use use) {
  History *history = use.resource->history;
  HostStream *host = NULL;
  Error *error = find_host_stream(use.resource->device, handle, &host)
                     ?: history_follow(history, host->stream, use.range, use.access);
  if (error) error_free(history_wait(history, use.range, use.access));
  return error;
}
