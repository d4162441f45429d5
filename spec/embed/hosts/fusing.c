/* Runs spec/fusing/model.lua with loans, and with a host that writes to the script's buffers. */
#include "host.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* LOAN_WORDS is the model's LIMIT. */
enum { LOAN_WORDS = 8192, MOST_AXES = 3, FLOAT_PI = 0x40490fdb };

static int32_t *memory;
static CUstream stream;

static void check(lua_State *L, int status) {
  if (status != LUA_OK) lua_error(L);
}

/* host.lend(length...): a float32 buffer and the loan */
static int lend(lua_State *L) {
  int64_t shape[MOST_AXES];
  luacuda_Array array = {memory, "float32", lua_gettop(L), .shape = shape};
  EXPECT(array.rank <= MOST_AXES);
  for (int axis = 0; axis < array.rank; axis++) shape[axis] = luaL_checkinteger(L, axis + 1);
  luacuda_Loan loan;
  check(L, luacuda_lend(L, &array, stream, NULL, NULL, &loan));
  lua_pushinteger(L, (lua_Integer)loan);
  return 2;
}

/* host.reclaim(loan): the memory is then used for something else */
static int reclaim(lua_State *L) {
  check(L, luacuda_reclaim(L, (luacuda_Loan)luaL_checkinteger(L, 1), stream));
  fill_integers(memory, LOAN_WORDS, FLOAT_PI, stream);
  return 0;
}

/* host.overwrite(buffer): sets its first element, if that is a float32 */
static int overwrite(lua_State *L) {
  const luacuda_Array *array;
  check(L, luacuda_acquire(L, 1, LUACUDA_WRITE, stream, &array));
  if (!strcmp(array->dtype, "float32")) fill_integers(array->data, 1, FLOAT_PI, stream);
  check(L, luacuda_release(L, array, stream));
  return 0;
}

/* The case's arguments, if any, are the model's FIRST and COUNT. */
CASE(model, "has them too with memory that a host lends, reclaims and writes to") {
  static const luaL_Reg functions[] = {
      {"lend", lend}, {"reclaim", reclaim}, {"overwrite", overwrite}, {NULL, NULL}};
  enter_device(0);
  memory = new_integers(LOAN_WORDS);
  stream = new_stream();
  lua_State *L = new_state();
  RUN(L, "return package.loaded");
  luaL_newlib(L, functions);
  lua_setfield(L, -2, "fusing host");

  bool has_seeds = case_arguments[0] && case_arguments[1];
  RUN(L, "return require('spec.fusing.model').run");
  lua_pushinteger(L, has_seeds ? strtol(case_arguments[0], NULL, 10) : 1);
  lua_pushinteger(L, has_seeds ? strtol(case_arguments[1], NULL, 10) : 60);
  lua_pushnumber(L, 0.1);
  OK(L, lua_pcall(L, 3, 0, 0));
  lua_close(L);
}
