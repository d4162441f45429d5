/* Events, and the waits between streams that a script asks for. */
#include "core/runtime/event.h"

#include "core/runtime/recording.h"
#include "core/runtime/wait.h"

#include <stdlib.h>

static void dispose_event(Resource *resource) {
  Device *device = resource->device;
  runtime_defer(device->runtime, DEVICE_CALL(device, EventDestroy, ((Event *)resource)->handle));
}

/* The replays of a graph that records the event must finish before it goes. */
static const ResourceType EVENT_RESOURCE = {"event", dispose_event, .never_blocks = true};

Error *event_create(Device *device, bool timed, Event **event) {
  Event *created = calloc(1, sizeof *created);
  if (!created) return error_no_memory();
  Error *error =
      DEVICE_CALL(device, EventCreate, &created->handle, timed ? 0 : CU_EVENT_DISABLE_TIMING);
  if (error) {
    free(created);
    return error;
  }
  resource_init(&created->resource, &EVENT_RESOURCE, device);
  created->timed = timed;
  list_init(&created->await.link);
  *event = created;
  return NULL;
}

Error *event_record(Event *event, Stream *stream, bool external) {
  Device *device = event->resource.device;
  if (stream->device != device)
    return error_new("the event belongs to device %d, and the stream to device %d", device->ordinal,
                     stream->device->ordinal);
  bool replayed = external && device->runtime->recording;
  Use use = resource_use(&event->resource, ACCESS_WRITE);
  Operation record = {
      .kind = OPERATION_SIGNAL, .stream = stream, .uses = &use, .use_count = replayed};
  TRY(QUEUE(&record, EventRecordWithFlags, event->handle, record.handle,
            replayed ? CU_EVENT_RECORD_EXTERNAL : CU_EVENT_RECORD_DEFAULT));
  event->recorded = true;
  event->graph_serial = replayed ? 0 : recording_serial(device->runtime);
  event->await.end = replayed ? NO_SUBJECT : stream_end(record.stream);
  return NULL;
}

Subject event_subject(const Event *event) {
  if (event->await.end.key) return event->await.end;
  return (Subject){event->resource.history->serial, WHOLE_RANGE};
}

static Error *check_recorded_here(const Event *event) {
  if (!event->recorded || event->graph_serial == recording_serial(event->resource.device->runtime))
    return NULL;
  if (event->graph_serial)
    return error_new("the event was recorded inside a graph, and means nothing outside it; record "
                     "it with {external = true}");
  return error_new("a graph cannot wait for an event from outside it; make the stream wait before "
                   "graph:launch()");
}

static Error *check_host_can_ask(const Event *event) {
  TRY(runtime_refuse_in_recording(event->resource.device->runtime, "wait for an event"));
  return check_recorded_here(event);
}

Error *event_query(Event *event, bool *reached) {
  TRY(check_host_can_ask(event));
  return milestone_query(event->resource.device, (Milestone){.event = event->handle}, reached);
}

Error *event_wait(Event *event) {
  TRY(check_host_can_ask(event));
  return milestone_wait(event->resource.device, (Milestone){.event = event->handle});
}

Error *event_elapsed_ms(Event *start, Event *stop, float *milliseconds) {
  if (!start->timed || !stop->timed)
    return error_new("an event made with {timing = false} has no time");
  if (!start->recorded || !stop->recorded)
    return error_new("the %s event has not been recorded", start->recorded ? "stop" : "start");
  if (start->resource.device != stop->resource.device)
    return error_new("the events belong to different devices");
  TRY(event_wait(start));
  TRY(event_wait(stop));
  return DEVICE_CALL(stop->resource.device, EventElapsedTime, milliseconds, start->handle,
                     stop->handle);
}

Error *stream_wait_for_event(Stream *stream, Event *event) {
  TRY(check_recorded_here(event));
  if (!event->recorded) return NULL;
  Operation wait = {.kind = OPERATION_SIGNAL, .stream = stream};
  TRY(QUEUE(&wait, StreamWaitEvent, wait.handle, event->handle, 0));
  return watch_join(wait.stream, event_subject(event));
}

Error *stream_wait_for_stream(Stream *stream, Stream *other) {
  /* A new ticket also covers what others have queued through the stream's raw handle. */
  Operation signal = {.kind = OPERATION_SIGNAL, .stream = other};
  Operation wait = {.kind = OPERATION_SIGNAL, .stream = stream};
  TRY(operation_note(&signal));
  TRY(operation_begin(&wait));
  Error *error = stream_follow(wait.stream, signal.stream, signal.stream->queued);
  TRY(error_first(error, operation_end(&wait, CUDA_SUCCESS, NULL)));
  return watch_join(wait.stream, stream_end(signal.stream));
}
