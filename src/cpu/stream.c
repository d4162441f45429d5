/* Making streams, putting work on them, waiting for them, and their callbacks. */
#include "cpu/stream.h"

#include "cpu/attribute.h"
#include "cpu/pool.h"

static void close_stream(void *object) {
  Stream *stream = object;
  cpu_abandon_capture(stream);
  LIST_REMOVE(stream, in_context);
}

static void destroy_stream(void *object) { cpu_release(((Queue *)object)->faulted); }

static const ObjectType STREAM = {"stream", close_stream, destroy_stream};

static Stream *enlist(Stream *stream) {
  if (!stream) return NULL;
  stream->synchronization_policy = CU_SYNC_POLICY_AUTO;
  LIST_INSERT_HEAD(&stream->queue.object.context->streams, stream, in_context);
  return stream;
}

Stream *cpu_open_default_stream(Context *context) {
  return enlist(cpu_open_part(&STREAM, sizeof(Stream), context));
}

CUresult cpu_stream(CUstream handle, Stream **stream) {
  if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    FIND(*stream, &STREAM, handle);
    return CUDA_SUCCESS;
  }
  Context *context;
  CHECK(cpu_current(&context));
  *stream = handle == CU_STREAM_PER_THREAD ? context->per_thread_stream : context->legacy_stream;
  return CUDA_SUCCESS;
}

/* The legacy default stream takes turns with every stream that was not made non-blocking. */
static CUresult take_turn(Stream *stream) {
  if (stream->flags & CU_STREAM_NON_BLOCKING) return CUDA_SUCCESS;
  Context *context = stream->queue.object.context;
  Stream *other = context->legacy_stream;
  if (stream != other)
    return other->queue.last ? cpu_push(&stream->queue, NULL, other->queue.last) : CUDA_SUCCESS;
  LIST_FOREACH(other, &context->streams, in_context) {
    if (other == stream || other->flags & CU_STREAM_NON_BLOCKING) continue;
    if (other->capture) {
      other->capture->is_spoiled = true;
      return FAIL(STREAM_CAPTURE_IMPLICIT, "the default stream would wait for a captured stream");
    }
    if (other->queue.last) CHECK(cpu_push(&stream->queue, NULL, other->queue.last));
  }
  return CUDA_SUCCESS;
}

CUresult cpu_enqueue(Stream *stream, Work *work, Step *after) {
  CHECK(take_turn(stream));
  return cpu_push(&stream->queue, work, after);
}

CUresult cpu_submit(Stream *stream, Work *work) {
  CUresult result = stream->capture ? cpu_capture_node(stream, (Node){.work = work})
                                    : cpu_enqueue(stream, work, NULL);
  cpu_release(work);
  if (!result) cpu_relieve(&stream->queue);
  return result;
}

CUresult cpu_StreamCreateWithPriority(CUstream *handle, unsigned flags, int priority) {
  ENTER_CONTEXT(context);
  REQUIRE(flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE, "0x%x is not a stream flag", flags);
  Stream *stream = enlist(cpu_open(&STREAM, sizeof *stream, context));
  REQUIRE_HOST_MEMORY(stream);
  stream->flags = flags;
  stream->priority = MIN(MAX(priority, GREATEST_PRIORITY), LEAST_PRIORITY);
  *handle = stream->queue.object.handle;
  return CUDA_SUCCESS;
}

CUresult cpu_StreamDestroy(CUstream handle) {
  ENTER_TO_RELEASE();
  return cpu_close_handle(&STREAM, handle);
}

static CUresult wait_for_stream(CUstream handle, Patience patience) {
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  CHECK(cpu_forbid_in_stream_capture(stream, "waiting for a stream"));
  CHECK(cpu_forbid_in_strict_capture("waiting for a stream"));
  Context *context = stream->queue.object.context;
  if (stream == context->legacy_stream) CHECK(take_turn(stream));
  CHECK(cpu_wait_for_queue(&stream->queue, patience));
  if (patience == WAIT_TO_THE_END) cpu_trim_pools_to_thresholds(context);
  return CUDA_SUCCESS;
}

CUresult cpu_StreamQuery(CUstream handle) {
  ENTER();
  return wait_for_stream(handle, WAIT_BRIEFLY);
}

CUresult cpu_StreamSynchronize(CUstream handle) {
  ENTER();
  return wait_for_stream(handle, WAIT_TO_THE_END);
}

CUresult cpu_CtxSynchronize(void) {
  ENTER_CONTEXT(context);
  CHECK(cpu_forbid_in_context_capture(context, "waiting for a device"));
  cpu_drain(context);
  cpu_trim_pools_to_thresholds(context);
  Stream *stream;
  LIST_FOREACH(stream, &context->streams, in_context) CHECK(cpu_report(stream->queue.faulted));
  return CUDA_SUCCESS;
}

typedef struct Callback {
  Work work;
  CUstreamCallback function;
  CUstream stream;
  void *data;
} Callback;

/* A callback learns of a fault without using it up. */
static Error *run_callback(Work *work, const Step *step) {
  const Callback *callback = (Callback *)work;
  const Error *fault = step->queue->faulted ? step->queue->faulted->error : NULL;
  CUresult status = cpu_result(fault ? error_with_code(fault->code, "%s", fault->message) : NULL);
  pthread_mutex_unlock(&cpu_lock);
  cpu_in_callback = true;
  callback->function(callback->stream, status, callback->data);
  cpu_in_callback = false;
  pthread_mutex_lock(&cpu_lock);
  return NULL;
}

CUresult cpu_StreamAddCallback(CUstream handle, CUstreamCallback function, void *data,
                               unsigned flags) {
  ENTER();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  REQUIRE(function && !flags, INVALID_VALUE, "a callback takes a function and no flags");
  CHECK(cpu_forbid_in_stream_capture(stream, "adding a callback"));
  Callback *callback = cpu_new(sizeof *callback, NULL);
  REQUIRE_HOST_MEMORY(callback);
  callback->work.run = run_callback;
  callback->work.is_slow = true;
  callback->function = function;
  callback->stream = handle;
  callback->data = data;
  CUresult result = cpu_enqueue(stream, &callback->work, NULL);
  cpu_release(callback);
  /* Its caller may now sleep until it fires, so it counts as a wait. */
  if (!result) cpu_start(stream->queue.last);
  return result;
}

CUresult cpu_StreamGetFlags(CUstream handle, unsigned *flags) {
  ENTER();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  *flags = stream->flags;
  return CUDA_SUCCESS;
}

CUresult cpu_StreamGetPriority(CUstream handle, int *priority) {
  ENTER();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  *priority = stream->priority;
  return CUDA_SUCCESS;
}

CUresult cpu_StreamGetCtx(CUstream handle, CUcontext *context) {
  ENTER();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  *context = (CUcontext)stream->queue.object.context;
  return CUDA_SUCCESS;
}

CUresult cpu_StreamGetId(CUstream handle, unsigned long long *id) {
  ENTER();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  *id = (uintptr_t)stream->queue.object.handle;
  return CUDA_SUCCESS;
}

CUresult cpu_StreamGetAttribute(CUstream handle, CUstreamAttrID id, CUstreamAttrValue *value) {
  ENTER();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  switch (id) {
  case CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW: value->accessPolicyWindow = stream->window; break;
  case CU_STREAM_ATTRIBUTE_PRIORITY: value->priority = stream->priority; break;
  case CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY:
    value->syncPolicy = stream->synchronization_policy;
    break;
  default: return FAIL(INVALID_VALUE, "there is no stream attribute %d", (int)id);
  }
  return CUDA_SUCCESS;
}

static CUresult set_window(Stream *stream, const CUaccessPolicyWindow *window) {
  REQUIRE(window->num_bytes <= ATTRIBUTE(MAX_ACCESS_POLICY_WINDOW_SIZE), INVALID_VALUE,
          "an access policy window holds at most %zu bytes",
          ATTRIBUTE(MAX_ACCESS_POLICY_WINDOW_SIZE));
  REQUIRE(window->hitRatio >= 0 && window->hitRatio <= 1, INVALID_VALUE,
          "a hit ratio lies between 0 and 1");
  REQUIRE(window->missProp != CU_ACCESS_PROPERTY_PERSISTING, INVALID_VALUE,
          "misses cannot persist");
  stream->window = *window;
  return CUDA_SUCCESS;
}

CUresult cpu_StreamSetAttribute(CUstream handle, CUstreamAttrID id,
                                const CUstreamAttrValue *value) {
  ENTER();
  Stream *stream;
  CHECK(cpu_stream(handle, &stream));
  if (id == CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW)
    return set_window(stream, &value->accessPolicyWindow);
  REQUIRE(id == CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, INVALID_VALUE,
          "stream attribute %d cannot be set", (int)id);
  stream->synchronization_policy = value->syncPolicy;
  return CUDA_SUCCESS;
}
