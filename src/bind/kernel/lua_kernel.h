/* cuda.LuaKernel: a Lua function, compiled for each set of types that it is launched with. */
#pragma once

#include <lua.h>

/* cuda.kernel(fn [, options]) */
int new_lua_kernel(lua_State *L);
