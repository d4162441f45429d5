/* The functions of luacuda.h that concern a whole state. */
#include "bind/host.h"

#include "bind/callback.h"
#include "luacuda.h"

#include <lualib.h>

typedef struct HostCall {
  lua_CFunction function;
  void *argument;
} HostCall;

static int open_and_call(lua_State *L) {
  const HostCall *call = lua_touserdata(L, 1);
  lua_pushcfunction(L, luaopen_cuda);
  lua_call(L, 0, 0);
  lua_settop(L, 0);
  lua_pushlightuserdata(L, call->argument);
  return call->function(L);
}

int host_call(lua_State *L, lua_CFunction function, void *argument, int results) {
  lua_pushcfunction(L, open_and_call);
  lua_pushlightuserdata(L, &(HostCall){function, argument});
  return lua_pcall(L, 1, results, 0);
}

static int open_libraries(lua_State *L) {
  luaL_openlibs(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, luaopen_cuda);
  lua_setfield(L, -2, "cuda");
  return 0;
}

lua_State *luacuda_newstate(void) {
  lua_State *L = luaL_newstate();
  if (!L) return NULL;
  lua_pushcfunction(L, open_libraries);
  if (lua_pcall(L, 0, 0, 0) == LUA_OK) return L;
  lua_close(L);
  return NULL;
}

static int set_cpu_notice(lua_State *L) {
  get_state(L)->runtime->cpu_notice = *(void (**)(void))lua_touserdata(L, 1);
  return 0;
}

int luacuda_allow_cpu_device(lua_State *L, void (*notice)(void)) {
  return host_call(L, set_cpu_notice, (void *)&notice, 0);
}

int luacuda_finish(lua_State *L) { return host_call(L, finish_all_work, NULL, 0); }
