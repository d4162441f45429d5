/* Configuring a device's primary context, and letting go of it. */
#include "bind/check.h"
#include "bind/open.h"
#include "bind/runtime/callback.h"
#include "bind/runtime/device.h"
#include "bind/runtime/recipes.h"
#include "bind/table.h"

/* After the first, they are the bits 1, 2 and 4. */
static const char *const SCHEDULES[] = {"auto", "spin", "yield", "blocking_sync", NULL};

/* After the first, in the order of their bits. */
static const char *const FLAGS[] = {
    "schedule",    "map_host", "lmem_resize_to_max", "coredump_enable", "user_coredump_enable",
    "sync_memops", NULL};

static unsigned flag_bit(int position) { return (unsigned)CU_CTX_MAP_HOST << (position - 1); }

/* In the order of CUlimit. */
static const char *const LIMITS[] = {"stack_size",
                                     "printf_fifo_size",
                                     "malloc_heap_size",
                                     "dev_runtime_sync_depth",
                                     "dev_runtime_pending_launch_count",
                                     "max_l2_fetch_granularity",
                                     "persisting_l2_cache_size",
                                     NULL};

const char *const CACHE_PREFERENCES[] = {"none", "shared", "l1", "equal", NULL};

static unsigned read_flags(lua_State *L, Device *device) {
  unsigned flags = 0;
  check_status(
      L, DRIVER_CALL(device->driver, DevicePrimaryCtxGetState, device->handle, &flags, &(int){0}));
  return flags;
}

/* device:flags() */
static int get_flags(lua_State *L) {
  check_no_more(L, 1);
  unsigned flags = read_flags(L, check_handle(L, 1, &DEVICE_TYPE));
  lua_newtable(L);
  set_string_field(L, "schedule", SCHEDULES[__builtin_ffs((int)flags & CU_CTX_SCHED_MASK)]);
  for (int i = 1; FLAGS[i]; i++) set_boolean_field(L, FLAGS[i], flags & flag_bit(i));
  return 1;
}

/* device:set_flags(flags) */
static int set_flags(lua_State *L) {
  check_no_more(L, 2);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  if (!lua_istable(L, 2)) raise_expected(L, 2, "table of flags");
  check_options(L, 2, FLAGS);
  unsigned old = read_flags(L, device);
  int schedule =
      option_choice(L, 2, "schedule", SCHEDULES, __builtin_ffs((int)old & CU_CTX_SCHED_MASK));
  unsigned flags = 1U << schedule >> 1;
  for (int i = 1; FLAGS[i]; i++)
    if (option_boolean(L, 2, FLAGS[i], old & flag_bit(i))) flags |= flag_bit(i);
  /* A primary context always maps host memory, and the driver refuses to be told. */
  flags &= ~(unsigned)CU_CTX_MAP_HOST;
  check_status(L, DRIVER_CALL(device->driver, DevicePrimaryCtxSetFlags, device->handle, flags));
  return 0;
}

/* device:limit(name) */
static int get_limit(lua_State *L) {
  check_no_more(L, 2);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  CUlimit limit = (CUlimit)check_choice(L, 2, "limit", LIMITS);
  size_t value = 0;
  check_status(L, error_prefix(DEVICE_CALL(device, CtxGetLimit, &value, limit), "cannot read %s",
                               LIMITS[limit]));
  lua_pushinteger(L, (lua_Integer)value);
  return 1;
}

/* The driver clamps some values without a word, and refuses others without the bound. */
static lua_Integer greatest_limit(lua_State *L, Device *device, CUlimit limit) {
  enum { MAX_STACK_SIZE = 512 * 1024, MAX_SYNC_DEPTH = 24, MAX_FETCH_GRANULARITY = 128 };
  int persisting = 0;
  size_t memory = 0;
  switch (limit) {
  case CU_LIMIT_STACK_SIZE: return MAX_STACK_SIZE;
  case CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH: return MAX_SYNC_DEPTH;
  case CU_LIMIT_MAX_L2_FETCH_GRANULARITY: return MAX_FETCH_GRANULARITY;
  case CU_LIMIT_PERSISTING_L2_CACHE_SIZE:
    check_status(
        L, device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE, &persisting));
    return persisting;
  default:
    check_status(L, DRIVER_CALL(device->driver, DeviceTotalMem, &memory, device->handle));
    return (lua_Integer)memory;
  }
}

/* device:set_limit(name, value) */
static int set_limit(lua_State *L) {
  check_no_more(L, 3);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  CUlimit limit = (CUlimit)check_choice(L, 2, "limit", LIMITS);
  lua_Integer value = check_integer(L, 3, 0, greatest_limit(L, device, limit));
  const char *reason = limit != CU_LIMIT_STACK_SIZE
                           ? ""
                           : " (it must stay under 512 KiB, and fit in memory once for every "
                             "thread that the device can hold)";
  /* The driver would wait too, but could not be interrupted. */
  check_status(L, runtime_refuse_in_recording(device->runtime, "set a limit")
                      ?: device_synchronize(device));
  check_status(L, error_prefix(DEVICE_CALL(device, CtxSetLimit, limit, (size_t)value),
                               "cannot set %s to %lld%s", LIMITS[limit], value, reason));
  check_deferred(L);
  return 0;
}

/* device:cache_config() */
static int get_cache_config(lua_State *L) {
  check_no_more(L, 1);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  CUfunc_cache preference = CU_FUNC_CACHE_PREFER_NONE;
  check_status(L, DEVICE_CALL(device, CtxGetCacheConfig, &preference));
  lua_pushstring(L, CACHE_PREFERENCES[preference]);
  return 1;
}

/* device:set_cache_config(preference) */
static int set_cache_config(lua_State *L) {
  check_no_more(L, 2);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  int preference = check_choice(L, 2, "cache preference", CACHE_PREFERENCES);
  check_status(L, DEVICE_CALL(device, CtxSetCacheConfig, (CUfunc_cache)preference));
  return 0;
}

/* device:reset_persisting_l2() */
static int reset_persisting_l2(lua_State *L) {
  check_no_more(L, 1);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  /* It takes effect at once, so the work that was written before it must be over. */
  check_status(L, device_synchronize(device) ?: DEVICE_CALL(device, CtxResetPersistingL2Cache));
  check_deferred(L);
  return 0;
}

/* device:priority_range() */
static int priority_range(lua_State *L) {
  check_no_more(L, 1);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  int lowest = 0, highest = 0;
  check_status(L, DEVICE_CALL(device, CtxGetStreamPriorityRange, &lowest, &highest));
  lua_pushinteger(L, lowest);
  lua_pushinteger(L, highest);
  return 2;
}

/* device:reset() */
static int reset(lua_State *L) {
  check_no_more(L, 1);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  State *state = get_state(L);
  Runtime *runtime = state->runtime;
  if (runtime->recording) raise_error(L, "cannot reset a device while a graph is being recorded");
  /* Both interrupt other code, which may be in the middle of using the device. */
  if (state->running_callbacks || lua_gc(L, LUA_GCISRUNNING) < 0)
    raise_error(L, "cannot reset a device inside a callback or a finalizer");
  wait_for_device(L, device);
  if (atomic_load(&runtime->references) > 1)
    raise_error(L, "cannot reset a device while the host application holds an exported tensor");
  flush_recipes(L);
  close_handles(state, device);
  device_close(device);
  check_deferred(L);
  return 0;
}

void open_device_settings(lua_State *L) {
  static const luaL_Reg METHODS[] = {
      {"flags", get_flags},
      {"set_flags", set_flags},
      {"limit", get_limit},
      {"set_limit", set_limit},
      {"cache_config", get_cache_config},
      {"set_cache_config", set_cache_config},
      {"reset_persisting_l2", reset_persisting_l2},
      {"priority_range", priority_range},
      {"reset", reset},
      {NULL, NULL},
  };
  add_methods(L, &DEVICE_TYPE, METHODS);
}
