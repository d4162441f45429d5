/* Running the script's callbacks, which happens only in a synchronize or a poll. */
#pragma once

#include "bind/state.h"

/* Ends a synchronize whose wait gave `error` (or NULL): runs the due callbacks, then raises. */
void finish_wait(lua_State *L, Subject awaited, Error *error);

/* The whole of a device's synchronize. */
void wait_for_device(lua_State *L, Device *device);

/* cuda.poll() */
int poll_callbacks(lua_State *L);

/* Waits for every device that is in use, until no callback queues more. Returns no values. */
int finish_all_work(lua_State *L);
