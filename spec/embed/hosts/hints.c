/* The calls whose whole effect is what the driver is told. */
#include "host.h"

static Driver real;

static struct {
  int count;
  CUdeviceptr address;
  size_t size;
  int setting;
  CUmemLocationType location;
} told;

static void note_range(CUdeviceptr address, size_t size, CUmemLocation location) {
  told.count++;
  told.address = address;
  told.size = size;
  told.location = location.type;
}

static CUresult prefetch(CUdeviceptr address, size_t size, CUmemLocation location, unsigned flags,
                         CUstream stream) {
  note_range(address, size, location);
  return real.MemPrefetchAsync(address, size, location, flags, stream);
}

static CUresult advise(CUdeviceptr address, size_t size, CUmem_advise advice,
                       CUmemLocation location) {
  note_range(address, size, location);
  told.setting = (int)advice;
  return real.MemAdvise(address, size, advice, location);
}

static CUresult set_cache_config(CUfunction function, CUfunc_cache preference) {
  told.count++;
  told.setting = (int)preference;
  return real.FuncSetCacheConfig(function, preference);
}

static CUresult reset_l2(void) {
  told.count++;
  return real.CtxResetPersistingL2Cache();
}

static CUresult trim_graph_memory(CUdevice device) {
  told.count++;
  return real.DeviceGraphMemTrim(device);
}

static lua_State *listening_state(void) {
  Driver *table = (Driver *)driver();
  real = *table;
  table->MemPrefetchAsync = prefetch;
  table->MemAdvise = advise;
  table->FuncSetCacheConfig = set_cache_config;
  table->CtxResetPersistingL2Cache = reset_l2;
  table->DeviceGraphMemTrim = trim_graph_memory;
  return new_state();
}

CASE(managed, "gives the driver the bytes of a managed view, and where they should be") {
  lua_State *L = listening_state();
  RUN(L, "x = cuda.zeros(8, 'int32', {memory = 'managed'}) "
         "return x.ptr, x.device:attribute('concurrent_managed_access')");
  if (!lua_tointeger(L, -1)) skip("the device does not move pages on request");
  CUdeviceptr address = (CUdeviceptr)lua_tointeger(L, -2);
  RUN(L, "x:slice(3, 5):prefetch('host')");
  EXPECT(told.count == 1 && told.address == address + 8 && told.size == 12);
  EXPECT(told.location == CU_MEM_LOCATION_TYPE_HOST);
  RUN(L, "x:advise('set_preferred_location', x.device)");
  EXPECT(told.count == 2 && told.address == address && told.size == 32);
  EXPECT(told.location == CU_MEM_LOCATION_TYPE_DEVICE);
  EXPECT(told.setting == CU_MEM_ADVISE_SET_PREFERRED_LOCATION);
  lua_close(L);
}

CASE(caches, "reaches the driver for a kernel's cache, the L2 cache and the memory of graphs") {
  lua_State *L = listening_state();
  RUN(L, "cuda.kernel('__global__ void idle() {}'):set_cache_config('l1')");
  EXPECT(told.count == 1 && told.setting == CU_FUNC_CACHE_PREFER_L1);
  RUN(L, "cuda.device():reset_persisting_l2()");
  EXPECT(told.count == 2);
  RUN(L, "cuda.device():trim_graph_memory()");
  EXPECT(told.count == 3);
  lua_close(L);
}
