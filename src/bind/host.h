/* What the functions of luacuda.h share. */
#pragma once

#include "bind/state.h"

/* Calls `function` in protected mode, with the module open and `argument` as a light userdata at
 * index 1. Returns a Lua status; on failure the message is pushed, and otherwise `results` values.
 */
int host_call(lua_State *L, lua_CFunction function, void *argument, int results);
