/* The Lua code that is embedded in the library. */
#pragma once

#include "bind/state.h"

/* Prepares the environment of that code, before the areas are opened. */
void open_embedded(lua_State *L);

/* Pushes an embedded module, such as "cuda.compiler", loading it the first time. */
void push_embedded_module(lua_State *L, const char *name);
void push_embedded_function(lua_State *L, const char *module, const char *name);

/* How the chunk name of every embedded module starts. */
#define EMBEDDED_CHUNK_PREFIX "=[luacuda] "
