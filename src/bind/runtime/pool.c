/* cuda.Pool: luacuda's memory pool on a device, and the two that CUDA keeps there. */
#include "bind/check.h"
#include "bind/open.h"
#include "bind/runtime/device.h"

typedef enum PoolKind { POOL_OWN, POOL_DEFAULT, POOL_CURRENT } PoolKind;

/* The driver's handle is looked up at each use, as the host may replace the current pool. */
typedef struct Pool {
  Handle handle;
  Device *device;
  PoolKind kind;
} Pool;

/* In the order of CUmemPool_attribute, which starts at 1. */
static const char *const ATTRIBUTES[] = {"reuse_follow_event_dependencies",
                                         "reuse_allow_opportunistic",
                                         "reuse_allow_internal_dependencies",
                                         "release_threshold",
                                         "reserved_mem_current",
                                         "reserved_mem_high",
                                         "used_mem_current",
                                         "used_mem_high",
                                         NULL};

/* The attributes before the threshold are the `flag`; the others count `bytes`. */
typedef union PoolValue {
  int flag;
  cuuint64_t bytes;
} PoolValue;

static bool is_flag(CUmemPool_attribute attribute) {
  return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

static const HandleType POOL_TYPE;

static CUmemoryPool driver_pool(lua_State *L, const Pool *pool) {
  Device *device = pool->device;
  CUmemoryPool handle = NULL;
  check_status(L, device_require_pools(device));
  check_status(L, pool->kind == POOL_OWN ? device_pool(device, &handle)
                  : pool->kind == POOL_DEFAULT
                      ? DEVICE_CALL(device, DeviceGetDefaultMemPool, &handle, device->handle)
                      : DEVICE_CALL(device, DeviceGetMemPool, &handle, device->handle));
  return handle;
}

static CUmemPool_attribute check_attribute(lua_State *L) {
  return (CUmemPool_attribute)(1 + check_choice(L, 2, "pool attribute", ATTRIBUTES));
}

static void push_attribute(lua_State *L, const Pool *pool, CUmemPool_attribute attribute) {
  CUmemoryPool handle = driver_pool(L, pool);
  PoolValue value = {.bytes = 0};
  spares_free(pool->device, NULL);
  check_status(L, DEVICE_CALL(pool->device, MemPoolGetAttribute, handle, attribute, &value));
  lua_pushinteger(L, is_flag(attribute)             ? value.flag
                     : value.bytes > LUA_MAXINTEGER ? LUA_MAXINTEGER
                                                    : (lua_Integer)value.bytes);
}

/* pool:attribute(name) */
static int get_attribute(lua_State *L) {
  check_no_more(L, 2);
  const Pool *pool = check_handle(L, 1, &POOL_TYPE);
  push_attribute(L, pool, check_attribute(L));
  return 1;
}

/* pool:attributes() */
static int get_attributes(lua_State *L) {
  check_no_more(L, 1);
  lua_settop(L, 1);
  lua_newtable(L);
  for (int i = 0; ATTRIBUTES[i]; i++) {
    push_attribute(L, check_handle(L, 1, &POOL_TYPE), (CUmemPool_attribute)(i + 1));
    lua_setfield(L, -2, ATTRIBUTES[i]);
  }
  return 1;
}

/* pool:set_attribute(name, value) */
static int set_attribute(lua_State *L) {
  check_no_more(L, 3);
  const Pool *pool = check_handle(L, 1, &POOL_TYPE);
  CUmemPool_attribute attribute = check_attribute(L);
  bool is_threshold = attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
  if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ||
      attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
    raise_argument(L, 2, "'%s' can only be read", lua_tostring(L, 2));
  lua_Integer given = check_integer(L, 3, 0, is_threshold ? LUA_MAXINTEGER : is_flag(attribute));
  PoolValue value = {.bytes = given == LUA_MAXINTEGER ? UINT64_MAX : (cuuint64_t)given};
  if (is_flag(attribute)) value.flag = (int)given;
  CUmemoryPool handle = driver_pool(L, pool);
  check_status(L, DEVICE_CALL(pool->device, MemPoolSetAttribute, handle, attribute, &value));
  if (is_threshold && pool->kind == POOL_OWN) {
    pool->device->pool_has_threshold = given < LUA_MAXINTEGER;
    pool->device->demand.is_left_to_script = true;
  }
  return 0;
}

/* pool:trim([bytes_to_keep]) */
static int trim(lua_State *L) {
  check_no_more(L, 2);
  const Pool *pool = check_handle(L, 1, &POOL_TYPE);
  size_t keep = lua_isnoneornil(L, 2) ? 0 : (size_t)check_integer(L, 2, 0, LUA_MAXINTEGER);
  check_status(L, device_trim_pool(pool->device, driver_pool(L, pool), keep));
  check_deferred(L);
  return 0;
}

static void push_pool_device(lua_State *L, void *pool) { push_device(L, ((Pool *)pool)->device); }

static void push_raw_handle(lua_State *L, void *pool) {
  lua_pushinteger(L, (lua_Integer)(uintptr_t)driver_pool(L, pool));
}

static const luaL_Reg METHODS[] = {
    {"attribute", get_attribute},
    {"attributes", get_attributes},
    {"set_attribute", set_attribute},
    {"trim", trim},
    {NULL, NULL},
};

static const Field FIELDS[] = {
    {"device", push_pool_device}, {"handle", push_raw_handle}, {NULL, NULL}};

static const HandleType POOL_TYPE = {.name = "pool",
                                     .class_name = "cuda.Pool",
                                     .size = sizeof(Pool),
                                     .methods = METHODS,
                                     .fields = FIELDS};

static void push_pool(lua_State *L, Device *device, PoolKind kind) {
  Pool *pool = LIST_MEMBER(new_handle(L, &POOL_TYPE, device), Pool, handle.object);
  pool->device = device;
  pool->kind = kind;
  pool->handle.object = pool;
}

static void push_own(lua_State *L, void *device) { push_pool(L, device, POOL_OWN); }
static void push_default(lua_State *L, void *device) { push_pool(L, device, POOL_DEFAULT); }
static void push_current(lua_State *L, void *device) { push_pool(L, device, POOL_CURRENT); }

/* device:trim_graph_memory() */
static int trim_graph_memory(lua_State *L) {
  check_no_more(L, 1);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  check_status(L, DEVICE_CALL(device, DeviceGraphMemTrim, device->handle));
  return 0;
}

void open_pool(lua_State *L) {
  static const Field DEVICE_FIELDS[] = {{"pool", push_own},
                                        {"default_pool", push_default},
                                        {"current_pool", push_current},
                                        {NULL, NULL}};
  register_type(L, &POOL_TYPE);
  add_fields(L, &DEVICE_TYPE, DEVICE_FIELDS);
  add_methods(L, &DEVICE_TYPE,
              (const luaL_Reg[]){{"trim_graph_memory", trim_graph_memory}, {NULL, NULL}});
}
