/* The hosts' Lua states, and their checks on each call into one. */
#include "host.h"

#include <string.h>

static const char PRELUDE[] = "cuda = require 'cuda'\n"
                              "function raises(text, ...)\n"
                              "  local ok, message = pcall(...)\n"
                              "  if ok then error('nothing raised ' .. text, 2) end\n"
                              "  if not message:find(text, 1, true) then error(message, 2) end\n"
                              "end";

static _Thread_local CUcontext noted_context;

lua_State *new_state(void) {
  lua_State *L = luacuda_newstate();
  EXPECT(L);
  RUN(L, PRELUDE);
  return L;
}

void note_context(void) { noted_context = current_context(); }

void expect_status(lua_State *L, int status, const char *text, const char *file, int line) {
  if (current_context() != noted_context) fail(file, line, "the current context has changed");
  if (status == LUA_OK && text) fail(file, line, "no error about '%s'", text);
  if (status == LUA_OK) return;
  const char *message = lua_tostring(L, -1) ?: "an error that is not a string";
  if (!text || !strstr(message, text)) fail(file, line, "%s", message);
  lua_pop(L, 1);
}

int run_code(lua_State *L, const char *code) {
  return luaL_loadbuffer(L, code, strlen(code), "=script") ?: lua_pcall(L, 0, LUA_MULTRET, 0);
}

CUstream script_stream(lua_State *L) {
  RUN(L, "return cuda.current_stream().handle");
  lua_Integer handle = lua_tointeger(L, -1);
  lua_pop(L, 1);
  return (CUstream)handle; /* NOLINT(performance-no-int-to-ptr) */
}

void count_call(void *counter) { ++*(atomic_int *)counter; }

luacuda_Loan lend_integers(lua_State *L, int32_t *memory, int count, CUstream stream,
                           atomic_int *releases) {
  luacuda_Loan loan;
  luacuda_Array array = {memory, "int32", 1, .shape = &(int64_t){count}};
  OK(L, luacuda_lend(L, &array, stream, releases ? count_call : NULL, releases, &loan));
  lua_setglobal(L, "x");
  return loan;
}
