/* What waits and polls do about the memory of buffers. */
#pragma once

#include "bind/state.h"

/* Collects a little on the devices where the script has stopped allocating. Runs finalizers. */
void collect_leftovers(lua_State *L);
