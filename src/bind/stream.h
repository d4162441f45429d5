/* cuda.Stream and cuda.Event. Their objects are a Stream and an Event. */
#pragma once

#include "bind/handle.h"
#include "core/stream.h"

extern const HandleType STREAM_TYPE, EVENT_TYPE;

/* Pushes the handle of one of a device's standing streams. Closing it leaves the stream open. */
void push_standing_stream(lua_State *L, Device *device, StreamRole role);

/* The stream's role on its device, or STREAM_ROLE_COUNT for a stream of the script's own. */
StreamRole stream_role(const Stream *stream);
