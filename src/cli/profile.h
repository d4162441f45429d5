/* --profile and --trace. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* `trace_path` may be NULL. Raises if the trace cannot be written. */
void profile_start(lua_State *L, bool shows_table, const char *trace_path);

/* Shows the table and completes the trace, once, without waiting for the device. Returns LUA_OK, or
   an error status with its message pushed. */
int profile_finish(lua_State *L);

/* Completes the traces of cuda.profile calls that will never return. */
void profile_close_all(lua_State *L);
