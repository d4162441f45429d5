/* cuda.clock: Lua itself has no wall clock finer than a second. */
#include "bind/open.h"
#include "bind/raise.h"
#include "core/runtime/wait.h"

static int clock_seconds(lua_State *L) {
  check_no_more(L, 0);
  lua_pushnumber(L, (lua_Number)clock_nanoseconds() / 1e9);
  return 1;
}

void open_clock(lua_State *L) {
  add_functions(L, MODULE_INDEX, (const luaL_Reg[]){{"clock", clock_seconds}, {NULL, NULL}});
}
