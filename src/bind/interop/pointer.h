/* Buffers over memory that luacuda did not allocate. */
#pragma once

#include "bind/buffer/buffer.h"

/* Reads a shape at `index`, a dtype after it, and the `strides` of the checked options after that.
 * Returns a buffer with nothing else set, whose layout is yet to be checked. */
Buffer check_layout(lua_State *L, int index);

/* Pushes a closed buffer that starts as a copy of `layout`. Once it has an allocation,
 * open_foreign_buffer opens it, on top of the stack, on that allocation's device. */
Buffer *new_foreign_buffer(lua_State *L, const Buffer *layout);
void open_foreign_buffer(lua_State *L);
