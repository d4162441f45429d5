/* luacuda: Lua 5.4 for GPU work. The C API for host applications. */
#ifndef LUACUDA_H
#define LUACUDA_H

#ifdef __cplusplus
extern "C" {
#endif

#include <lua.h>

#define LUACUDA_VERSION "0.1.0"

#define LUACUDA_API __attribute__((visibility("default")))

/* Opens the `cuda` module, for luaL_requiref or package.preload. Touches no driver. */
LUACUDA_API int luaopen_cuda(lua_State *L);

/* A new state with the standard libraries, in which `require "cuda"` works; NULL without memory.
 * Close it with lua_close. */
LUACUDA_API lua_State *luacuda_newstate(void);

/* Lets the state take the CPU device when LUACUDA_DEVICE is unset and the machine has no NVIDIA
 * driver. `notice` is called once if that happens. Call it before a script first uses a device.
 * Returns LUA_OK, or a Lua status with the message pushed. */
LUACUDA_API int luacuda_allow_cpu_device(lua_State *L, void (*notice)(void));

/* Waits for all the work that scripts have queued, and runs their callbacks.
 * Returns LUA_OK, or a Lua status with the message pushed. */
LUACUDA_API int luacuda_finish(lua_State *L);

#ifdef __cplusplus
}
#endif

#endif
