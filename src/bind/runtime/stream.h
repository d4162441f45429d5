/* cuda.Stream and cuda.Event. Their objects are a Stream and an Event. */
#pragma once

#include "bind/handle.h"
#include "core/runtime/stream.h"

extern const HandleType STREAM_TYPE, EVENT_TYPE;

/* Pushes the handle of one of a device's standing streams. Closing it leaves the stream open. */
void push_standing_stream(lua_State *L, Device *device, StreamRole role);

/* Of the stream at `index`. */
CUstreamAttrValue get_stream_attribute(lua_State *L, int index, CUstreamAttrID id);
