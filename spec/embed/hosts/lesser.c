/* Devices that can do less than the one at hand, and refuse what cuda.h says that they refuse. */
#include "host.h"

enum { SURFACE_LIMIT = 4 };

static Driver real;
static CUresult fault;

static bool limits_surfaces(CUdevice_attribute attribute) {
  return attribute >= CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH &&
         attribute <= CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS;
}

static CUresult get_attribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  CUresult result = real.DeviceGetAttribute(value, attribute, device);
  if (limits_surfaces(attribute)) *value = SURFACE_LIMIT;
  if (attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) *value = 0;
  if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) *value = 0;
  return result;
}

static CUresult create_array(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape) {
  bool fits = shape->Width <= SURFACE_LIMIT && shape->Height <= SURFACE_LIMIT &&
              shape->Depth <= SURFACE_LIMIT;
  if (!fits && shape->Flags & CUDA_ARRAY3D_SURFACE_LDST) return CUDA_ERROR_INVALID_VALUE;
  return real.Array3DCreate(array, shape);
}

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static CUresult prefetch(CUdeviceptr address, size_t size, CUmemLocation location, unsigned flags,
                         CUstream stream) {
  return CUDA_ERROR_INVALID_DEVICE;
}

static CUresult advise(CUdeviceptr address, size_t size, CUmem_advise advice,
                       CUmemLocation location) {
  return CUDA_ERROR_INVALID_DEVICE;
}

static CUresult create_pool(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult get_pool(CUmemoryPool *pool, CUdevice device) { return CUDA_ERROR_NOT_SUPPORTED; }
static CUresult free_in_order(CUdeviceptr address, CUstream stream) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult query_stream(CUstream stream) { return fault; }
static CUresult query_event(CUevent event) { return fault; }
static CUresult get_memory_info(size_t *unused, size_t *total) { return fault; }
/* NOLINTEND(misc-unused-parameters) */

static lua_State *lesser_state(void) {
  Driver *table = (Driver *)driver();
  real = *table;
  table->DeviceGetAttribute = get_attribute;
  table->Array3DCreate = create_array;
  table->MemPrefetchAsync = prefetch;
  table->MemAdvise = advise;
  table->MemPoolCreate = create_pool;
  table->DeviceGetDefaultMemPool = table->DeviceGetMemPool = get_pool;
  table->MemFreeAsync = free_in_order;
  return new_state();
}

static void end_context(CUresult cause) {
  Driver *table = (Driver *)driver();
  fault = cause;
  table->StreamQuery = query_stream;
  table->EventQuery = query_event;
  table->MemGetInfo = get_memory_info;
}

CASE(pools, "serves a device without pools with plain allocations, in order and in graphs") {
  lua_State *L = lesser_state();
  RUN(L, "local device, other = cuda.device(), cuda.stream()\n"
         "local x, kept = cuda.full(1000, 2), cuda.zeros(1000, 'int64')\n"
         "kept:copy_from(x, {stream = other}) x:close()\n"
         "assert(cuda.full(1000, 3):cumsum()[1000] == 3000 and kept:sum() == 2000)\n"
         "local graph = cuda.graph(function() kept:copy_from(kept * 2 + 1) collectgarbage() end)\n"
         "collectgarbage() graph:launch() graph:launch(other)\n"
         "assert(kept[1] == 11)\n"
         "for _ = 1, 100 do\n"
         "  cuda.empty(16 << 20, 'uint8')[1] = 1\n"
         "  assert(device:memory_info().reserved < 1 << 30)\n"
         "end\n"
         "graph:close() kept:close() collectgarbage() device:trim()\n"
         "assert(device:memory_info().reserved == 0)\n"
         "for _, pool in ipairs {device.pool, device.default_pool} do\n"
         "  raises('has no memory pools', pool.attributes, pool)\n"
         "end");
  lua_close(L);
}

CASE(watchdog, "blames a display's watchdog for a timeout, and not the kernel") {
  lua_State *L = lesser_state();
  RUN(L, "cuda.kernel('__global__ void slow() {}'):launch(1)");
  end_context(CUDA_ERROR_LAUNCH_TIMEOUT);
  RUN(L, "raises('watchdog stopped a kernel that ran for too long', cuda.synchronize)\n"
         "local message = cuda.device():fault().message\n"
         "assert(message:find 'shorter launches.*good wait: slow' and not message:find 'fault')");
  lua_close(L);
}

CASE(hints, "gives no hints where managed memory cannot move on demand") {
  lua_State *L = lesser_state();
  RUN(L,
      "local x = cuda.full(2, 3, 'int32', {memory = 'managed'})\n"
      "x:advise('set_accessed_by'):prefetch():advise('set_preferred_location'):prefetch('host')\n"
      "assert(x[2] == 3) raises('set_read_mostly', x.advise, x, 'read_mostly')");
  lua_close(L);
}

CASE(surfaces, "makes any kind of array that is too large for a surface, and refuses the surface") {
  lua_State *L = lesser_state();
  RUN(L,
      "for _, case in ipairs {\n"
      "  {{5}, 'width'}, {{4, 5}, 'width'}, {{5, 4}, 'height'}, {{5, 4, 4}, 'depth'},\n"
      "  {{5, 4}, 'number of layers', {layered = true}}, {{4, 5, 4}, 'height', {layered = true}},\n"
      "  {{5, 4}, 'height', {levels = 2}},\n"
      "} do\n"
      "  local shape, axis, options = table.unpack(case)\n"
      "  local array = cuda.texture_array(shape, 'int32', options)\n"
      "  raises(axis .. ' of such a surface is at most 4', cuda.surface, "
      "array:level(array.levels))\n"
      "  for i = 1, #shape do shape[i] = 4 end\n"
      "  cuda.surface(cuda.texture_array(shape, 'int32', options))\n"
      "end");
  lua_close(L);
}

CASE(fatal, "lists the kernels since the last good wait when a fault ends the context") {
  lua_State *L = lesser_state();
  RUN(L, "local module = cuda.module [[__global__ void waited() {} __global__ void first() {}\n"
         "  __global__ void second() {}]]\n"
         "module:kernel('waited'):launch(1) module:kernel('first'):launch(1) cuda.synchronize()\n"
         "for _, name in ipairs {'first', 'first', 'second'} do module:kernel(name):launch(1) end");
  end_context(CUDA_ERROR_ILLEGAL_ADDRESS);
  RUN(L, "raises('since the last good wait: first, second.', cuda.synchronize)\n"
         "assert(cuda.device():fault().fatal)");
  lua_close(L);
}
