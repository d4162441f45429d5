/* Hands the command's whole run to lua/cuda/profile/. */
#include "cli/profile.h"

#include <stdio.h>

#include "cli/run.h"

/* In the registry: the function that ends the profile. */
static const char FINISH_KEY = 0;

void profile_start(lua_State *L, bool shows_table, const char *trace_path) {
  run_push_module(L, "cuda.profile");
  lua_getfield(L, -1, "profile_command");
  lua_pushboolean(L, shows_table);
  lua_pushstring(L, trace_path);
  lua_call(L, 2, 1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &FINISH_KEY);
  lua_pop(L, 1);
}

static int finish(lua_State *L) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &FINISH_KEY) == LUA_TNIL) return 0;
  lua_pushnil(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &FINISH_KEY);
  lua_call(L, 0, 2);
  fflush(stdout);
  fputs(lua_tostring(L, -2), stderr);
  return lua_isnil(L, -1) ? 0 : lua_error(L);
}

int profile_finish(lua_State *L) {
  lua_pushcfunction(L, finish);
  return lua_pcall(L, 0, 0, 0);
}

static int close_all(lua_State *L) {
  run_push_module(L, "cuda.profile");
  lua_getfield(L, -1, "close_profiles");
  lua_call(L, 0, 0);
  return 0;
}

void profile_close_all(lua_State *L) {
  lua_pushcfunction(L, close_all);
  if (lua_pcall(L, 0, 0, 0) != LUA_OK) lua_pop(L, 1);
}
