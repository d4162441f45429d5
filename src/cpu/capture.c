/* Beginning and ending captures, and what may not happen during one. */
#include "cpu/capture.h"

#include <stdlib.h>

#include "cpu/graph.h"
#include "cpu/stream.h"

static LIST_HEAD(, Capture) captures;

void cpu_join_capture(Stream *stream, Capture *capture) {
  stream->capture = capture;
  stream->last_node = 0;
  LIST_INSERT_HEAD(&capture->streams, stream, in_capture);
}

static void leave_capture(Stream *stream) {
  stream->capture = NULL;
  LIST_REMOVE(stream, in_capture);
}

/* Events may still refer to the capture, to tell that it has ended. */
static void end_capture(Capture *capture) {
  while (!LIST_EMPTY(&capture->streams)) leave_capture(LIST_FIRST(&capture->streams));
  for (size_t i = 0; i < capture->count; i++) cpu_release(capture->nodes[i].work);
  free(capture->nodes);
  capture->origin = NULL;
  LIST_REMOVE(capture, others);
  cpu_release(capture);
}

void cpu_abandon_capture(Stream *stream) {
  if (!stream->capture) return;
  if (stream->capture->origin == stream)
    end_capture(stream->capture);
  else
    leave_capture(stream);
}

static CUresult check_unspoiled(const Capture *capture) {
  REQUIRE(!capture->is_spoiled, STREAM_CAPTURE_INVALIDATED, "an earlier error spoiled the capture");
  return CUDA_SUCCESS;
}

CUresult cpu_capture_node(Stream *stream, Node node) {
  Capture *capture = stream->capture;
  CHECK(check_unspoiled(capture));
  if (capture->count == capture->capacity) {
    size_t capacity = 2 * capture->capacity + 16;
    Node *nodes = reallocarray(capture->nodes, capacity, sizeof *nodes);
    REQUIRE_HOST_MEMORY(nodes);
    capture->nodes = nodes;
    capture->capacity = capacity;
  }
  node.previous = stream->last_node;
  cpu_retain(node.work);
  capture->nodes[capture->count++] = node;
  stream->last_node = capture->count;
  return CUDA_SUCCESS;
}

static CUresult spoil(Capture *capture, const char *action) {
  capture->is_spoiled = true;
  return FAIL(STREAM_CAPTURE_UNSUPPORTED, "%s is not permitted during this capture", action);
}

CUresult cpu_forbid_in_stream_capture(Stream *stream, const char *action) {
  return stream->capture ? spoil(stream->capture, action) : CUDA_SUCCESS;
}

CUresult cpu_forbid_in_context_capture(const Context *context, const char *action) {
  CUresult result = CUDA_SUCCESS;
  Stream *stream;
  LIST_FOREACH(stream, &context->streams, in_context) {
    if (stream->capture) result = spoil(stream->capture, action);
  }
  return result;
}

static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUresult cpu_ThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  ENTER_TO_RELEASE();
  REQUIRE(*mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE, "no such capture mode");
  CUstreamCaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}

CUresult cpu_forbid_in_strict_capture(const char *action) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
  CUresult result = CUDA_SUCCESS;
  Capture *capture;
  LIST_FOREACH(capture, &captures, others) {
    if (capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if ((capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == capture->mode) ||
        pthread_equal(capture->thread, pthread_self()))
      result = spoil(capture, action);
  }
  return result;
}

CUresult cpu_StreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  ENTER();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE, "no such capture mode");
  REQUIRE(stream != stream->queue.object.context->legacy_stream, STREAM_CAPTURE_UNSUPPORTED,
          "the legacy default stream cannot be captured");
  REQUIRE(!stream->capture, ILLEGAL_STATE, "the stream is already being captured");
  Capture *capture = cpu_new(sizeof *capture, NULL);
  REQUIRE_HOST_MEMORY(capture);
  capture->origin = stream;
  capture->mode = mode;
  capture->thread = pthread_self();
  LIST_INSERT_HEAD(&captures, capture, others);
  cpu_join_capture(stream, capture);
  return CUDA_SUCCESS;
}

CUresult cpu_StreamEndCapture(CUstream handle, CUgraph *graph) {
  ENTER_TO_RELEASE();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  Capture *capture = stream->capture;
  *graph = NULL;
  REQUIRE(capture, ILLEGAL_STATE, "the stream is not being captured");
  if (capture->origin != stream) {
    capture->is_spoiled = true;
    return FAIL(STREAM_CAPTURE_UNMATCHED, "the capture began on another stream");
  }
  REQUIRE(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
              pthread_equal(capture->thread, pthread_self()),
          STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread");
  CUresult result = check_unspoiled(capture);
  if (!result) result = cpu_make_graph(capture, graph);
  end_capture(capture);
  return result;
}

CUresult cpu_StreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
  ENTER();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  if (!stream->capture)
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
  else if (stream->capture->is_spoiled)
    *status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  else
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}
