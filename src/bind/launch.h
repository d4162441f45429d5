/* A launch's configuration, as a script gives it. */
#pragma once

#include "bind/buffer.h"
#include "core/launch.h"

/* Reads the number or table at `index`, and leaves room for `room` more uses. When the uses
 * outgrow the Launch it pushes their array, which can run a finalizer: take lua_gettop before this
 * call, and fetch other handles' objects after it. Otherwise it allocates nothing. */
void check_launch(lua_State *L, const State *state, int index, size_t room, Launch *launch);

/* Launches and raises any error, also the kernel's own when LUACUDA_SYNC is set. */
void run_launch(lua_State *L, Launch *launch, const Kernel *kernel, void **parameters);

/* Pushes and returns why kernel_can_use refused: "a read-only buffer". */
const char *describe_unusable(lua_State *L, const Buffer *buffer, const Device *device);

static inline bool kernel_can_use(const Buffer *buffer, const Device *device, Access access) {
  return allocation_is_reachable(buffer->allocation, device) &&
         (access == ACCESS_READ || !buffer->allocation->resource.read_only);
}
