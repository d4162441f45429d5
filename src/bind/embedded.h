/* The Lua code that is embedded in the library. */
#pragma once

#include "bind/state.h"

/* Prepares the environment of that code, before the areas are opened. */
void open_embedded(lua_State *L);
