/* Nested Lua tables to and from packed elements. */
#pragma once

#include "bind/check.h"

typedef struct Packed {
  Dtype dtype;
  Shape shape;
  const char *bytes;
} Packed;

/* Packs the table, or single value, at `index`. With DTYPE_COUNT the data picks its dtype. The
 * bytes live in `storage`, which stays on the stack until the calling function returns. This runs
 * the table's metamethods. */
void pack_nested(lua_State *L, int index, Dtype dtype, luaL_Buffer *storage, Packed *packed);

/* Packed elements that arrive a piece at a time. */
typedef struct Supply {
  const char *cursor, *end;
  void (*refill)(lua_State *L, struct Supply *supply);
} Supply;

/* With no dimensions this pushes the single value. */
void push_nested(lua_State *L, Dtype dtype, const Shape *shape, Supply *supply);
