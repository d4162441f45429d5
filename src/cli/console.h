/* What the REPL, which is written in Lua, needs from C: a line editor and Ctrl-C. */
#pragma once

#include <lua.h>

/* Pushes the table that lua/cuda/repl/init.lua describes as repl.Console. */
void console_push(lua_State *L);
