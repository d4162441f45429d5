/* An event names a step of a stream, or a node of a capture. */
#include "cpu/event.h"

#include "cpu/cpu.h"
#include "cpu/pool.h"

typedef struct Event {
  Object object;
  unsigned flags;
  Step *step;       /* or NULL */
  Capture *capture; /* or NULL */
  size_t node;
} Event;

static void forget_record(void *object) {
  Event *event = object;
  cpu_release(event->step);
  cpu_release(event->capture);
  event->step = NULL;
  event->capture = NULL;
}

static const ObjectType EVENT = {"event", NULL, forget_record};

CUresult cpu_EventCreate(CUevent *handle, unsigned flags) {
  ENTER_CONTEXT(context);
  if (flags & CU_EVENT_INTERPROCESS) return NEEDS_GPU("sharing an event with another process");
  REQUIRE(flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING), INVALID_VALUE,
          "0x%x is not a set of event flags", flags);
  Event *event = cpu_open(&EVENT, sizeof *event, context);
  REQUIRE_HOST_MEMORY(event);
  event->flags = flags;
  *handle = event->object.handle;
  return CUDA_SUCCESS;
}

CUresult cpu_EventDestroy(CUevent handle) {
  ENTER_TO_RELEASE();
  return cpu_close_handle(&EVENT, handle);
}

CUresult cpu_enqueue_record(Stream *stream, CUevent handle) {
  Event *event;
  FIND(event, &EVENT, handle);
  CHECK(cpu_enqueue(stream, NULL, NULL));
  forget_record(event);
  event->step = cpu_retain(stream->queue.last);
  return CUDA_SUCCESS;
}

static CUresult record(CUevent handle, CUstream stream_handle, unsigned flags) {
  Event *event;
  Stream *stream;
  FIND(event, &EVENT, handle);
  CHECK(cpu_stream(stream_handle, &stream));
  REQUIRE(event->object.context == stream->queue.object.context, INVALID_HANDLE,
          "the event and the stream belong to different devices");
  REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL, INVALID_VALUE, "0x%x is not a record flag", flags);
  if (!stream->capture) {
    REQUIRE(!flags, ILLEGAL_STATE, "only a capture can record an event as external");
    CHECK(cpu_enqueue_record(stream, handle));
    cpu_relieve(&stream->queue);
    return CUDA_SUCCESS;
  }
  CHECK(cpu_capture_node(stream, (Node){.records = flags ? handle : NULL}));
  if (flags) return CUDA_SUCCESS;
  forget_record(event);
  event->capture = cpu_retain(stream->capture);
  event->node = stream->last_node;
  return CUDA_SUCCESS;
}

CUresult cpu_EventRecord(CUevent event, CUstream stream) {
  ENTER();
  return record(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cpu_EventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  ENTER();
  return record(event, stream, flags);
}

CUresult cpu_enqueue_wait(Stream *stream, CUevent handle) {
  Event *event;
  FIND(event, &EVENT, handle);
  return event->step ? cpu_enqueue(stream, NULL, event->step) : CUDA_SUCCESS;
}

static CUresult wait_for_node(Stream *stream, const Event *event) {
  Capture *capture = event->capture;
  REQUIRE(capture->origin, INVALID_VALUE, "the event was recorded in a capture that has ended");
  if (stream == stream->queue.object.context->legacy_stream) {
    capture->is_spoiled = true;
    return FAIL(STREAM_CAPTURE_IMPLICIT, "the default stream cannot join a capture");
  }
  if (stream->capture && stream->capture != capture) {
    stream->capture->is_spoiled = capture->is_spoiled = true;
    return FAIL(STREAM_CAPTURE_MERGE, "the event was recorded in another capture");
  }
  if (!stream->capture) cpu_join_capture(stream, capture);
  return cpu_capture_node(stream, (Node){.joined = event->node});
}

static unsigned long waits_until_drop;

unsigned long cpu_drop_wait(unsigned long count) {
  pthread_mutex_lock(&cpu_lock);
  unsigned long left = waits_until_drop;
  waits_until_drop = count;
  pthread_mutex_unlock(&cpu_lock);
  return left;
}

CUresult cpu_StreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  ENTER();
  if (waits_until_drop && --waits_until_drop == 0) return CUDA_SUCCESS;
  Event *event;
  Stream *stream;
  FIND(event, &EVENT, handle);
  CHECK(cpu_stream(stream_handle, &stream));
  REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL, INVALID_VALUE, "0x%x is not a wait flag", flags);
  if (flags) {
    REQUIRE(stream->capture, ILLEGAL_STATE, "only a capture can wait for an event as external");
    return cpu_capture_node(stream, (Node){.awaits = handle});
  }
  if (event->capture) return wait_for_node(stream, event);
  if (stream->capture && event->step) {
    stream->capture->is_spoiled = true;
    return FAIL(STREAM_CAPTURE_ISOLATION, "the event was recorded outside the capture");
  }
  CHECK(cpu_enqueue_wait(stream, handle));
  cpu_relieve(&stream->queue);
  return CUDA_SUCCESS;
}

static CUresult find_uncaptured(CUevent handle, Event **event) {
  FIND(*event, &EVENT, handle);
  if (!(*event)->capture) return CUDA_SUCCESS;
  (*event)->capture->is_spoiled = true;
  return FAIL(CAPTURED_EVENT, "the event was last recorded in a capture");
}

static CUresult wait_for_event(CUevent handle, Patience patience) {
  Event *event;
  CHECK(find_uncaptured(handle, &event));
  CHECK(cpu_forbid_in_strict_capture("waiting for an event"));
  Context *context = event->object.context;
  if (event->step) CHECK(cpu_wait_for_step(event->step, patience));
  if (patience == WAIT_TO_THE_END) cpu_trim_pools_to_thresholds(context);
  return CUDA_SUCCESS;
}

CUresult cpu_EventQuery(CUevent handle) {
  ENTER();
  return wait_for_event(handle, WAIT_BRIEFLY);
}

CUresult cpu_EventSynchronize(CUevent handle) {
  ENTER();
  return wait_for_event(handle, WAIT_TO_THE_END);
}

static CUresult find_timed(CUevent handle, Event **event) {
  CHECK(find_uncaptured(handle, event));
  REQUIRE(!((*event)->flags & CU_EVENT_DISABLE_TIMING), INVALID_HANDLE,
          "the event was made without timing");
  REQUIRE((*event)->step, INVALID_HANDLE, "the event has not been recorded");
  return CUDA_SUCCESS;
}

CUresult cpu_EventElapsedTime(float *milliseconds, CUevent start_handle, CUevent end_handle) {
  ENTER();
  Event *start, *end;
  CHECK(find_timed(start_handle, &start));
  CHECK(find_timed(end_handle, &end));
  REQUIRE(start->object.context == end->object.context, INVALID_HANDLE,
          "the events belong to different devices");
  if (start->step->queue || end->step->queue) return CUDA_ERROR_NOT_READY;
  *milliseconds = (float)((end->step->finish_time - start->step->finish_time) * 1e3);
  return CUDA_SUCCESS;
}
