/* luaopen_cuda. */
#include "bind/open.h"

#include "bind/embedded.h"
#include "bind/raise.h"
#include "luacuda.h"

/* In the registry: the module, once it is complete. */
static const char MODULE_KEY = 0;

void add_functions(lua_State *L, int index, const luaL_Reg *functions) {
  lua_pushvalue(L, index);
  luaL_setfuncs(L, functions, 0);
  lua_pop(L, 1);
}

int luaopen_cuda(lua_State *L) {
  luaL_checkversion(L);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &MODULE_KEY) == LUA_TTABLE) return 1;
  lua_settop(L, 0);
  lua_newtable(L);
  lua_newtable(L);
  open_state(L);
  open_embedded(L);
#define AREA(name)                                                                                 \
  open_##name(L);                                                                                  \
  lua_settop(L, NATIVE_INDEX);
#include "bind/areas.def"
#undef AREA
  push_embedded_module(L, "cuda.init");

  lua_settop(L, MODULE_INDEX);
  lua_pushliteral(L, LUACUDA_VERSION);
  lua_setfield(L, MODULE_INDEX, "version");
  lua_pushvalue(L, MODULE_INDEX);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &MODULE_KEY);
  return 1;
}
