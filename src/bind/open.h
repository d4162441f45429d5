/* Opening the module, and loading the Lua code that is embedded in it. */
#pragma once

#include "bind/state.h"

/* While the areas are opened: the `cuda` table, and "cuda.native", which only our Lua code sees. */
enum { MODULE_INDEX = 1, NATIVE_INDEX = 2 };

#define AREA(name) void open_##name(lua_State *L);
#include "bind/areas.def"
#undef AREA

/* Adds functions to one of those tables. */
void add_functions(lua_State *L, int index, const luaL_Reg *functions);

/* Pushes an embedded module, such as "cuda.compiler", loading it the first time. */
void push_embedded_module(lua_State *L, const char *name);

/* How the chunk name of every embedded module starts. */
#define EMBEDDED_CHUNK_PREFIX "=[luacuda] "
