/* cuda.Device. Its object is a Device. */
#pragma once

#include "bind/handle.h"
#include "core/runtime/device.h"

extern const HandleType DEVICE_TYPE;

/* In the order of CUfunc_cache. */
extern const char *const CACHE_PREFERENCES[];

void push_device(lua_State *L, Device *device);

/* A device handle or an ordinal. */
Device *check_device(lua_State *L, int index);

/* The `device` option, or `otherwise`. */
Device *option_device(lua_State *L, int index, Device *otherwise);

/* For the types whose object starts with a Resource: their `release`, and their `device` field. */
void release_resource(void *resource);
extern const Field RESOURCE_FIELDS[];
