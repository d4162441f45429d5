/* The buffers that the primitives of array math read and write. */
#pragma once

#include "bind/buffer/buffer.h"

/* Where work on these views goes; a NULL has no say. */
Device *home_device(lua_State *L, const Buffer *const *views, int count);

/* The buffer at `index`, which the call's device can read, or write. */
Buffer *check_operand(lua_State *L, int index, const Device *device);
Buffer *check_target(lua_State *L, int index, const Device *device);

/* A target of that dtype and shape. Any buffer of one element has the shape with no axes. */
const Buffer *check_out(lua_State *L, int index, const Device *device, Dtype dtype,
                        const Shape *shape);

/* A script's axis, which may count from the end, as one from 0. */
int resolve_axis(lua_State *L, lua_Integer axis, const Shape *shape);

/* Copies the buffer at `source` to the one at `target`, closes it, and pushes the target. */
void move_into_place(lua_State *L, int target, int source);
