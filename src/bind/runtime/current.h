/* The current device and stream of each coroutine: cuda.use. */
#pragma once

#include "bind/handle.h"
#include "core/runtime/stream.h"

/* None of these allocates Lua memory unless it raises. */

Device *current_device(lua_State *L);
Stream *current_stream(lua_State *L);
/* For a hot path that already has the state. */
Stream *current_stream_in(lua_State *L, const State *state);

/* Where work on a device's buffers goes: the current stream if it is that device's, or else the
 * device's main one. */
Stream *stream_for_device(lua_State *L, Device *device);

/* The stream handle at `index`, or for nil stream_for_device. */
Stream *optional_stream(lua_State *L, int index, Device *device);

/* Makes the device or stream at `index` current for this coroutine. */
void make_current(lua_State *L, int index);
