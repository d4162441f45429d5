/* Primary contexts: their lives, their settings, and each thread's stack of them. */
#include "cpu/context.h"

#include <string.h>

#include "cpu/allocation.h"
#include "cpu/attribute.h"
#include "cpu/cpu.h"
#include "cpu/pool.h"
#include "cpu/ptx/ptx.h"
#include "cpu/stream.h"

enum { MAX_STACK_DEPTH = 64 };

static const size_t DEFAULT_LIMITS[LIMIT_COUNT] = {
    [CU_LIMIT_STACK_SIZE] = 1024,
    [CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20,
    [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
    [CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2,
    [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
    [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
};

static _Thread_local struct {
  Context *contexts[MAX_STACK_DEPTH];
  size_t depth;
} stack;

static pthread_cond_t context_ended = PTHREAD_COND_INITIALIZER;
static size_t abandoned_objects;

CUresult cpu_context(CUcontext handle, Context **context) {
  for (*context = cpu_contexts; *context < cpu_contexts + cpu_device_count; ++*context) {
    if ((CUcontext)*context != handle) continue;
    REQUIRE((*context)->retains, CONTEXT_IS_DESTROYED, "the context has been released");
    return CUDA_SUCCESS;
  }
  return FAIL(INVALID_CONTEXT, "no such context");
}

CUresult cpu_current(Context **context) {
  REQUIRE(stack.depth, INVALID_CONTEXT, "this thread has no current context");
  return cpu_context((CUcontext)stack.contexts[stack.depth - 1], context);
}

static void close_parts(Context *context) {
  cpu_close(context->legacy_stream);
  cpu_close(context->per_thread_stream);
  cpu_close(context->default_pool);
  ptx_heap_free(context->heap);
}

static CUresult begin(Context *context) {
  memcpy(context->limits, DEFAULT_LIMITS, sizeof DEFAULT_LIMITS);
  context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
  context->legacy_stream = cpu_open_default_stream(context);
  context->per_thread_stream = cpu_open_default_stream(context);
  context->default_pool = cpu_open_default_pool(context);
  context->heap = ptx_heap_new();
  bool complete = context->legacy_stream && context->per_thread_stream && context->default_pool &&
                  context->heap;
  if (!complete) close_parts(context);
  REQUIRE_HOST_MEMORY(complete);
  return CUDA_SUCCESS;
}

static void end(Context *context) {
  context->is_ending = true;
  cpu_cancel_queued_kernels(context);
  cpu_drain(context);
  for (; !LIST_EMPTY(&context->objects); abandoned_objects++)
    cpu_close(LIST_FIRST(&context->objects));
  close_parts(context);
  cpu_empty_quarantine();
  context->peers = 0;
  context->is_ending = false;
  pthread_cond_broadcast(&context_ended);

  bool any_active = false;
  for (int i = 0; i < cpu_device_count; i++) {
    cpu_contexts[i].peers &= ~(1U << context->ordinal);
    any_active |= cpu_contexts[i].retains || cpu_contexts[i].is_ending;
  }
  if (!any_active) cpu_stop_workers();
}

CUresult cpu_DevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
  ENTER();
  Context *context;
  CHECK(cpu_device(device, &context));
  while (context->is_ending) pthread_cond_wait(&context_ended, &cpu_lock);
  if (!context->retains) CHECK(begin(context));
  context->retains++;
  *handle = (CUcontext)context;
  return CUDA_SUCCESS;
}

CUresult cpu_DevicePrimaryCtxRelease(CUdevice device) {
  ENTER_TO_RELEASE();
  Context *context;
  CHECK(cpu_device(device, &context));
  REQUIRE(context->retains, INVALID_CONTEXT, "the context is not retained");
  if (--context->retains == 0) end(context);
  return CUDA_SUCCESS;
}

CUresult cpu_DevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  ENTER();
  Context *context;
  CHECK(cpu_device(device, &context));
  REQUIRE(!(flags & ~(unsigned)CU_CTX_FLAGS_MASK) &&
              __builtin_popcount(flags & CU_CTX_SCHED_MASK) <= 1,
          INVALID_VALUE, "0x%x is not a set of context flags", flags);
  context->flags = flags;
  return CUDA_SUCCESS;
}

CUresult cpu_DevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  ENTER();
  Context *context;
  CHECK(cpu_device(device, &context));
  *flags = context->flags;
  *active = context->retains > 0;
  return CUDA_SUCCESS;
}

CUresult cpu_CtxPushCurrent(CUcontext handle) {
  ENTER_TO_RELEASE();
  Context *context;
  CHECK(cpu_context(handle, &context));
  REQUIRE(stack.depth < MAX_STACK_DEPTH, OUT_OF_MEMORY, "this thread's context stack is full");
  stack.contexts[stack.depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cpu_CtxPopCurrent(CUcontext *handle) {
  ENTER_TO_RELEASE();
  REQUIRE(stack.depth, INVALID_CONTEXT, "this thread has no current context");
  stack.depth--;
  if (handle) *handle = (CUcontext)stack.contexts[stack.depth];
  return CUDA_SUCCESS;
}

/* It fails only when named: luacuda does without its answer, so a sweep of failures that runs until
 * the first success would end here. */
CUresult cpu_CtxGetCurrent(CUcontext *handle) {
  ENTER_AS(CALL_RELEASING);
  *handle = stack.depth ? (CUcontext)stack.contexts[stack.depth - 1] : NULL;
  return CUDA_SUCCESS;
}

static CUresult check_limit(CUlimit limit) {
  REQUIRE((unsigned)limit < LIMIT_COUNT, UNSUPPORTED_LIMIT, "there is no limit %d", (int)limit);
  return CUDA_SUCCESS;
}

CUresult cpu_CtxGetLimit(size_t *value, CUlimit limit) {
  ENTER_CONTEXT(context);
  CHECK(check_limit(limit));
  *value = context->limits[limit];
  return CUDA_SUCCESS;
}

static size_t largest_limit(const Context *context, CUlimit limit) {
  switch (limit) {
  case CU_LIMIT_STACK_SIZE: return PTX_MAX_LOCAL_BYTES;
  case CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH: return 24;
  case CU_LIMIT_MAX_L2_FETCH_GRANULARITY: return 128;
  case CU_LIMIT_PERSISTING_L2_CACHE_SIZE: return ATTRIBUTE(MAX_PERSISTING_L2_CACHE_SIZE);
  default: return context->total_bytes;
  }
}

CUresult cpu_CtxSetLimit(CUlimit limit, size_t value) {
  ENTER_CONTEXT(context);
  CHECK(check_limit(limit));
  size_t largest = largest_limit(context, limit);
  REQUIRE(value <= largest, INVALID_VALUE, "the limit can be at most %zu, not %zu", largest, value);
  context->limits[limit] = value;
  return CUDA_SUCCESS;
}

CUresult cpu_CtxGetCacheConfig(CUfunc_cache *config) {
  ENTER_CONTEXT(context);
  *config = context->cache_config;
  return CUDA_SUCCESS;
}

CUresult cpu_CtxSetCacheConfig(CUfunc_cache config) {
  ENTER_CONTEXT(context);
  REQUIRE(config <= CU_FUNC_CACHE_PREFER_EQUAL, INVALID_VALUE, "no such cache configuration");
  context->cache_config = config;
  return CUDA_SUCCESS;
}

CUresult cpu_CtxGetStreamPriorityRange(int *least, int *greatest) {
  ENTER_CONTEXT(context);
  if (least) *least = LEAST_PRIORITY;
  if (greatest) *greatest = GREATEST_PRIORITY;
  return CUDA_SUCCESS;
}

CUresult cpu_CtxResetPersistingL2Cache(void) {
  ENTER_CONTEXT(context);
  return CUDA_SUCCESS;
}

CUresult cpu_CtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  ENTER_CONTEXT(context);
  Context *peer;
  CHECK(cpu_context(handle, &peer));
  REQUIRE(flags == 0, INVALID_VALUE, "peer access takes no flags");
  REQUIRE(peer != context, PEER_ACCESS_UNSUPPORTED, "a device is not its own peer");
  REQUIRE(!(context->peers >> peer->ordinal & 1), PEER_ACCESS_ALREADY_ENABLED,
          "device %d already reaches device %d", context->ordinal, peer->ordinal);
  context->peers |= 1U << peer->ordinal;
  return CUDA_SUCCESS;
}

CUresult cpu_CtxDisablePeerAccess(CUcontext handle) {
  ENTER_CONTEXT(context);
  Context *peer;
  CHECK(cpu_context(handle, &peer));
  REQUIRE(context->peers >> peer->ordinal & 1, PEER_ACCESS_NOT_ENABLED,
          "device %d does not reach device %d", context->ordinal, peer->ordinal);
  cpu_drain(context);
  context->peers &= ~(1U << peer->ordinal);
  return CUDA_SUCCESS;
}

void cpu_cancel_kernels(void) {
  CUresult entered = cpu_enter(__func__, CALL_RELEASING);
  Context *context;
  if (!entered && !cpu_current(&context)) cpu_cancel_queued_kernels(context);
  cpu_leave(&entered);
}

CpuUsage cpu_usage(void) {
  pthread_mutex_lock(&cpu_lock);
  CpuUsage usage = {.bytes = cpu_allocated_bytes(), .abandoned = abandoned_objects};
  for (int i = 0; i < cpu_device_count; i++) {
    const Object *object;
    LIST_FOREACH(object, &cpu_contexts[i].objects, siblings) usage.objects++;
    usage.contexts += cpu_contexts[i].retains;
  }
  pthread_mutex_unlock(&cpu_lock);
  return usage;
}
