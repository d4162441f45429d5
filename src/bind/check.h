/* Reading arguments and options. Strings are never taken for numbers, nor numbers for strings. */
#pragma once

#include "bind/handle.h"
#include "core/runtime/buffer.h"

lua_Integer check_integer(lua_State *L, int index, lua_Integer least, lua_Integer greatest);
void check_function(lua_State *L, int index);
const char *check_bytes(lua_State *L, int index, size_t *size);
/* A string with no zero byte in it. For any other value to_text gives NULL. */
const char *to_text(lua_State *L, int index);
const char *check_text(lua_State *L, int index);
/* The position of the string among `names`, which end with NULL. `what` names their kind. */
int check_choice(lua_State *L, int index, const char *what, const char *const names[]);

Dtype check_dtype(lua_State *L, int index);
Dtype optional_dtype(lua_State *L, int index, Dtype otherwise);

/* An integer, or a list of them. No length is below `least`. */
void check_shape(lua_State *L, int index, int64_t least, Shape *shape);

/* An axis from 1, or from -1 at the end; returns it counted from 0. */
int check_axis(lua_State *L, int index, int rank);

/* A true integer, or a float with an integer's value. */
static inline bool to_integer(lua_State *L, int index, lua_Integer *value) {
  int exact = 0;
  if (lua_type(L, index) == LUA_TNUMBER) *value = lua_tointegerx(L, index, &exact);
  return exact;
}

/* Checks that the argument is nil or a table with no keys but `names`, which end with NULL. It is a
 * plain table or nil afterwards, so the functions below run no metamethods. */
void check_options(lua_State *L, int index, const char *const names[]);

/* An option's table, on top of the stack, is read raw, where a proxy would pass for empty. */
void refuse_proxy(lua_State *L, const char *name);

/* Pushes the option, unless it is nil. It refuses a proxy. */
bool push_option(lua_State *L, int index, const char *name);

/* For the pushed option: "bad option 'name' (<expected> expected, got <value>)". */
_Noreturn void raise_option(lua_State *L, const char *name, const char *expected);

bool option_boolean(lua_State *L, int index, const char *name, bool otherwise);
lua_Integer option_integer(lua_State *L, int index, const char *name, lua_Integer least,
                           lua_Integer greatest, lua_Integer otherwise);
lua_Number option_number(lua_State *L, int index, const char *name, lua_Number otherwise);
const char *option_text(lua_State *L, int index, const char *name, const char *otherwise);
int option_choice(lua_State *L, int index, const char *name, const char *const names[],
                  int otherwise);
/* The open handle's object, or NULL without the option. */
void *option_handle(lua_State *L, int index, const char *name, const HandleType *type);

/* Whether the table has a key of its own outside 1..length. */
bool has_stray_keys(lua_State *L, int index, lua_Integer length);
