/* Lets specs make the CPU device's calls fail, and count what it holds. See cpu/cpu.h. */
#include "bind/check.h"
#include "bind/open.h"
#include "bind/table.h"
#include "cpu/cpu.h"

/* native.fail_call(count [, name [, code]]): the code is a CUresult, by default UNKNOWN. */
static int fail_call(lua_State *L) {
  lua_Integer count = check_integer(L, 1, 0, LUA_MAXINTEGER);
  const char *name = lua_isnoneornil(L, 2) ? NULL : check_text(L, 2);
  lua_Integer code =
      lua_isnoneornil(L, 3) ? CUDA_ERROR_UNKNOWN : check_integer(L, 3, 1, CUDA_ERROR_UNKNOWN);
  lua_pushinteger(L, (lua_Integer)cpu_fail_call((unsigned long)count, name, (CUresult)code));
  return 1;
}

/* native.drop_wait(count) */
static int drop_wait(lua_State *L) {
  lua_Integer count = check_integer(L, 1, 0, LUA_MAXINTEGER);
  lua_pushinteger(L, (lua_Integer)cpu_drop_wait((unsigned long)count));
  return 1;
}

/* native.keep_spares(): reuses freed blocks as on a GPU, which hides those frees from the device.
 */
static int keep_spares(lua_State *L) {
  Runtime *runtime = started_runtime(L);
  for (int i = 0; i < runtime->device_count; i++) runtime->devices[i].spares.forced = true;
  return 0;
}

/* native.cpu_usage() */
static int usage(lua_State *L) {
  CpuUsage now = cpu_usage();
  lua_createtable(L, 0, 4);
  set_integer_field(L, "objects", (lua_Integer)now.objects);
  set_integer_field(L, "bytes", (lua_Integer)now.bytes);
  set_integer_field(L, "contexts", (lua_Integer)now.contexts);
  set_integer_field(L, "abandoned", (lua_Integer)now.abandoned);
  return 1;
}

void open_cpu_device(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"fail_call", fail_call},
                                       {"drop_wait", drop_wait},
                                       {"keep_spares", keep_spares},
                                       {"cpu_usage", usage},
                                       {NULL, NULL}};
  add_functions(L, NATIVE_INDEX, FUNCTIONS);
}
