/* What the functions of luacuda.h share. */
#pragma once

#include "bind/state.h"
#include "core/interop/export.h"
#include "luacuda.h"

/* Calls `function` in protected mode, with the module open and `argument` as a light userdata at
 * index 1. Returns a Lua status; on failure the message is pushed, and otherwise `results` values.
 */
int host_call(lua_State *L, lua_CFunction function, void *argument, int results);

/* Consumes the error, and returns the status for it with its message pushed. Never raises. */
int host_status(lua_State *L, Error *error);

/* luacuda_lend, whose errors start with `caller`. */
int host_lend(lua_State *L, const char *caller, const luacuda_Array *array, CUstream stream,
              void (*release)(void *context), void *context, luacuda_Loan *loan);

/* export_create for the value at `index`. Never raises. */
MUST_CHECK Error *host_export(lua_State *L, int index, Access access, CUstream stream, size_t size,
                              Export **created);

/* The address of the first element, for the host's code and its kernels alike. */
void *host_data(const Buffer *buffer);
