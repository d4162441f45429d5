/* Making and trimming pools, and allocating and freeing in stream order. */
#include "cpu/pool.h"

#include "cpu/allocation.h"
#include "cpu/stream.h"

static void trim(Pool *pool, size_t keep) {
  size_t reserved = MIN(pool->reserved, MAX(keep, pool->used + pool->draining));
  pool->object.context->used_bytes -= pool->reserved - reserved;
  pool->reserved = reserved;
}

static void close_pool(void *object) { trim(object, 0); }

static void destroy_pool(void *object) {
  Pool *pool = object;
  trim(pool, 0);
  LIST_REMOVE(pool, in_context);
}

static const ObjectType POOL = {"memory pool", close_pool, destroy_pool};

static Pool *enlist(Pool *pool) {
  if (!pool) return NULL;
  pool->grants[pool->object.context->ordinal] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  pool->reuse[0] = pool->reuse[1] = pool->reuse[2] = 1;
  LIST_INSERT_HEAD(&pool->object.context->pools, pool, in_context);
  return pool;
}

Pool *cpu_open_default_pool(Context *context) {
  return enlist(cpu_open_part(&POOL, sizeof(Pool), context));
}

void cpu_trim_pools_to_thresholds(Context *context) {
  Pool *pool;
  LIST_FOREACH(pool, &context->pools, in_context) trim(pool, pool->release_threshold);
}

static CUresult find_active_device(CUdevice device, Context **context) {
  CHECK(cpu_device(device, context));
  return cpu_context((CUcontext)*context, context);
}

CUresult cpu_MemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties) {
  ENTER();
  REQUIRE(properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
              properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
          INVALID_VALUE, "a pool holds a device's memory");
  if (properties->handleTypes) return NEEDS_GPU("sharing a pool with another process");
  Context *context;
  CHECK(find_active_device(properties->location.id, &context));
  Pool *pool = enlist(cpu_open(&POOL, sizeof *pool, context));
  REQUIRE_HOST_MEMORY(pool);
  pool->max_size = properties->maxSize;
  *handle = pool->object.handle;
  return CUDA_SUCCESS;
}

CUresult cpu_MemPoolDestroy(CUmemoryPool handle) {
  ENTER_TO_RELEASE();
  return cpu_close_handle(&POOL, handle);
}

CUresult cpu_MemPoolTrimTo(CUmemoryPool handle, size_t keep) {
  ENTER();
  Pool *pool;
  FIND(pool, &POOL, handle);
  trim(pool, keep);
  return CUDA_SUCCESS;
}

static int *reuse_setting(Pool *pool, CUmemPool_attribute attribute) {
  size_t index = (size_t)attribute - CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES;
  return index < sizeof pool->reuse / sizeof *pool->reuse ? &pool->reuse[index] : NULL;
}

CUresult cpu_MemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
  ENTER();
  Pool *pool;
  FIND(pool, &POOL, handle);
  cuuint64_t *bytes = value;
  switch (attribute) {
  case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: *bytes = pool->release_threshold; break;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: *bytes = pool->reserved; break;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: *bytes = pool->reserved_high; break;
  case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: *bytes = pool->used; break;
  case CU_MEMPOOL_ATTR_USED_MEM_HIGH: *bytes = pool->used_high; break;
  default:
    REQUIRE(reuse_setting(pool, attribute), INVALID_VALUE, "no such pool attribute");
    *(int *)value = *reuse_setting(pool, attribute);
  }
  return CUDA_SUCCESS;
}

static CUresult reset_high_mark(size_t *mark, size_t current, const cuuint64_t *value) {
  REQUIRE(*value == 0, INVALID_VALUE, "a high-water mark can only be reset, with 0");
  *mark = current;
  return CUDA_SUCCESS;
}

CUresult cpu_MemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
  ENTER();
  Pool *pool;
  FIND(pool, &POOL, handle);
  switch (attribute) {
  case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: pool->release_threshold = *(cuuint64_t *)value; break;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
    return reset_high_mark(&pool->reserved_high, pool->reserved, value);
  case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return reset_high_mark(&pool->used_high, pool->used, value);
  default:
    REQUIRE(reuse_setting(pool, attribute), INVALID_VALUE, "that pool attribute cannot be set");
    *reuse_setting(pool, attribute) = *(int *)value != 0;
  }
  return CUDA_SUCCESS;
}

CUresult cpu_MemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *grants, size_t count) {
  ENTER();
  Pool *pool;
  FIND(pool, &POOL, handle);
  for (const CUmemAccessDesc *grant = grants; grant < grants + count; grant++) {
    Context *peer;
    REQUIRE(grant->location.type == CU_MEM_LOCATION_TYPE_DEVICE, INVALID_VALUE,
            "only a device can be granted access to a pool");
    CHECK(cpu_device(grant->location.id, &peer));
    REQUIRE(peer != pool->object.context || grant->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            INVALID_DEVICE, "a pool's own device keeps its access");
    pool->grants[peer->ordinal] = grant->flags;
  }
  return CUDA_SUCCESS;
}

CUresult cpu_MemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool handle,
                                   CUstream stream_handle) {
  ENTER_CONTEXT(current);
  Pool *pool;
  Stream *stream;
  FIND(pool, &POOL, handle);
  CHECK(cpu_stream(stream_handle, &stream));
  if (stream->capture) return NEEDS_GPU("allocating on a stream that is being captured");
  CHECK(cpu_forbid_in_strict_capture("allocating"));
  *address = 0;
  if (!size) return CUDA_SUCCESS;

  Context *context = pool->object.context;
  size_t limit = context->total_bytes - context->used_bytes + pool->reserved;
  if (pool->max_size) limit = MIN(limit, pool->max_size);
  REQUIRE(size <= limit - pool->used, OUT_OF_MEMORY, "out of memory");
  Allocation *allocation;
  CHECK(cpu_allocate(context, MEMORY_POOL, size, &allocation));
  allocation->pool = cpu_retain(pool);
  allocation->account = &pool->used;
  pool->used += size;
  if (pool->used > pool->reserved) {
    context->used_bytes += pool->used - pool->reserved;
    pool->reserved = pool->used;
  }
  pool->used_high = MAX(pool->used_high, pool->used);
  pool->reserved_high = MAX(pool->reserved_high, pool->reserved);
  *address = (uintptr_t)allocation->base;
  return CUDA_SUCCESS;
}

typedef struct Free {
  Work work;
  Allocation *allocation;
} Free;

static Error *run_free(Work *work, const Step *step) {
  (void)step;
  Allocation *allocation = ((Free *)work)->allocation;
  Pool *pool = allocation->pool;
  if (pool) pool->draining -= allocation->size;
  if (pool && !pool->object.handle) trim(pool, 0);
  cpu_retire(allocation);
  return NULL;
}

static void destroy_free(void *record) { cpu_release(((Free *)record)->allocation); }

CUresult cpu_MemFreeAsync(CUdeviceptr address, CUstream stream_handle) {
  ENTER_TO_RELEASE();
  Stream *stream;
  Allocation *allocation;
  CHECK(cpu_stream(stream_handle, &stream));
  if (!address) return CUDA_SUCCESS;
  CHECK(cpu_find_range(cpu_pointer(address), 0, &allocation));
  REQUIRE(allocation->base == cpu_pointer(address) &&
              (allocation->pool || allocation->kind == MEMORY_DEVICE),
          INVALID_VALUE, "0x%llx is not the start of device memory", address);
  REQUIRE(!stream->capture, INVALID_VALUE, "a capture cannot free memory that it did not allocate");

  Free *pending = cpu_new(sizeof *pending, destroy_free);
  REQUIRE_HOST_MEMORY(pending);
  pending->work.run = run_free;
  pending->work.burden = allocation->is_deferred ? 0 : allocation->size;
  pending->allocation = cpu_retain(allocation);
  CUresult result = cpu_enqueue(stream, &pending->work, NULL);
  cpu_release(pending);
  CHECK(result);
  if (allocation->pool) allocation->pool->draining += allocation->size;
  allocation->retires_later = true;
  cpu_close(allocation);
  cpu_relieve(&stream->queue);
  return CUDA_SUCCESS;
}

static CUresult get_default_pool(CUmemoryPool *handle, CUdevice device) {
  Context *context;
  CHECK(find_active_device(device, &context));
  *handle = context->default_pool->object.handle;
  return CUDA_SUCCESS;
}

CUresult cpu_DeviceGetDefaultMemPool(CUmemoryPool *handle, CUdevice device) {
  ENTER();
  return get_default_pool(handle, device);
}

/* The table has no call that makes another pool the current one. */
CUresult cpu_DeviceGetMemPool(CUmemoryPool *handle, CUdevice device) {
  ENTER();
  return get_default_pool(handle, device);
}

/* Graphs own no memory here. */
CUresult cpu_DeviceGraphMemTrim(CUdevice device) {
  ENTER();
  Context *context;
  return cpu_device(device, &context);
}
