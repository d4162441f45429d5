/* cuda.Linker: gathers sources and compiled code, and links them. Its object is a Program. */
#include "bind/kernel/module.h"
#include "bind/open.h"
#include "bind/runtime/current.h"

#include <stdlib.h>

static const HandleType LINKER_TYPE;

static Program *new_linker(lua_State *L) {
  Program **handle = new_handle(L, &LINKER_TYPE, NULL);
  if (!(*handle = calloc(1, sizeof **handle))) raise_status(L, error_no_memory());
  return *handle;
}

/* cuda.linker([jit_options]) */
static int linker_new(lua_State *L) {
  check_no_more(L, 1);
  lua_settop(L, 1);
  JitOptions options = check_jit_options(L, 1);
  *new_linker(L) = (Program){.is_linked = true, .jit = options};
  return 1;
}

static int add_input(lua_State *L, bool is_path) {
  static const char *const OPTIONS[] = {SOURCE_OPTIONS, NULL};
  lua_settop(L, 3);
  check_handle(L, 1, &LINKER_TYPE);
  check_options(L, 3, OPTIONS);
  const Source *source = push_source(L, 2, is_path);
  check_status(L, program_add(check_handle(L, 1, &LINKER_TYPE), current_device(L), source));
  lua_pushvalue(L, 1);
  return 1;
}

/* linker:add(source [, options]) */
static int linker_add(lua_State *L) {
  check_no_more(L, 3);
  return add_input(L, false);
}

/* linker:add_file(path [, options]) */
static int linker_add_file(lua_State *L) {
  check_no_more(L, 3);
  return add_input(L, true);
}

/* linker:link(). It links a copy, which no finalizer can close meanwhile. */
static int linker_link(lua_State *L) {
  check_no_more(L, 1);
  Program *copy = new_linker(L);
  lua_toclose(L, -1);
  check_status(L, program_copy(check_handle(L, 1, &LINKER_TYPE), copy));
  push_module(L, copy);
  return 1;
}

static void release_linker(void *object) {
  program_free(object);
  free(object);
}

static const luaL_Reg METHODS[] = {
    {"add", linker_add}, {"add_file", linker_add_file}, {"link", linker_link}, {NULL, NULL}};

static const HandleType LINKER_TYPE = {
    .name = "linker", .class_name = "cuda.Linker", .release = release_linker, .methods = METHODS};

void open_linker(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"linker", linker_new}, {NULL, NULL}};
  register_type(L, &LINKER_TYPE);
  add_functions(L, MODULE_INDEX, FUNCTIONS);
}
