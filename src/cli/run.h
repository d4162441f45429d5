/* Calls Lua code for the command, reports its errors, and ends its queued work. */
#pragma once

#include <lua.h>
#include <stdbool.h>

/* Takes the name that error reports start with, and makes os.exit wait for queued work. */
void run_open(lua_State *L, const char *program_name);

/* lua_pcall that Ctrl-C can stop. An error comes back as a string with a traceback. */
int run_call(lua_State *L, int arguments, int results);

/* What to say below an error message that leaves its cause unsaid: a line break and a hint, or "".
 */
const char *run_hint(const char *message);

/* Returns whether `status` is LUA_OK; if not, prints and pops the message. An error that came from
   Ctrl-C ends the process at once, since the device may never finish. */
bool run_report(lua_State *L, int status);

/* Waits for queued work, the first time only, reports its error, and ends any profile. */
bool run_finish(lua_State *L);

/* Ends the process. After a Ctrl-C, exit handlers get only a moment. */
_Noreturn void run_exit(int status);

/* Pushes one of the library's embedded Lua modules. */
void run_push_module(lua_State *L, const char *name);
