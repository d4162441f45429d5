/* Opening the module, one area after another. */
#pragma once

#include "bind/state.h"

/* While the areas are opened: the `cuda` table, and "cuda.native", which only our Lua code sees. */
enum { MODULE_INDEX = 1, NATIVE_INDEX = 2 };

#define AREA(name) void open_##name(lua_State *L);
#include "bind/areas.def"
#undef AREA

/* Adds functions to one of those tables. */
void add_functions(lua_State *L, int index, const luaL_Reg *functions);
