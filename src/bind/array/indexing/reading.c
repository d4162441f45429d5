/* x[index], and x:nonzero. */
#include "bind/array/indexing/picks.h"
#include "bind/buffer/element.h"
#include "bind/open.h"
#include "core/transfer/transfer.h"

/* For a view of one element, which has its memory. */
static void push_value_of(lua_State *L, const Buffer *item) {
  Element element = 0;
  Dtype dtype = item->dtype;
  check_status(L, transfer_read(item, &element));
  check_deferred(L);
  push_element(L, dtype, &element);
}

static void push_numbered(lua_State *L) {
  const Buffer *buffer = check_buffer_lazily(L, 1);
  int64_t position = check_row_number(L, buffer, ACCESS_READ);
  if (position >= buffer->shape.lengths[0]) {
    lua_pushnil(L);
  } else if (buffer->shape.rank > 1) {
    buffer_select(as_row(push_view(L, 1)), 0, position);
  } else {
    Buffer item = *check_buffer(L, 1);
    buffer_select(&item, 0, position);
    push_value_of(L, &item);
  }
}

static void push_selected(lua_State *L) {
  Selection selection;
  Buffer *result = push_selection(L, &selection);
  if (selection.picker_count) {
    resolve_masks(L, &selection, NULL);
    result = push_gathered(L, &selection);
  } else {
    as_part(result);
  }
  if (!result->shape.rank) push_value_of(L, check_buffer(L, -1));
}

/* x[index] */
static int read_index(lua_State *L) {
  if (lua_type(L, 2) == LUA_TNUMBER)
    push_numbered(L);
  else
    push_selected(L);
  return 1;
}

/* x:nonzero() */
static int nonzero(lua_State *L) {
  check_no_more(L, 1);
  const Buffer *buffer = check_buffer_lazily(L, 1);
  int rank = buffer->shape.rank;
  if (!rank) raise_error(L, "a buffer of shape {} has no positions; :reshape(1) it first");
  lua_settop(L, 1);
  if (buffer->dtype != DTYPE_BOOL) {
    lua_getfield(L, 1, "astype");
    lua_pushvalue(L, 1);
    lua_pushliteral(L, "bool");
    lua_call(L, 2, 1);
    lua_toclose(L, -1);
  }
  push_true_positions(L, lua_gettop(L), NULL);
  luaL_checkstack(L, rank + LUA_MINSTACK, NULL);
  for (int axis = 0, positions = lua_gettop(L); axis < rank; axis++)
    buffer_select(push_view(L, positions), 0, axis);
  return rank;
}

void open_index_reading(lua_State *L) {
  set_index(L, &BUFFER_TYPE, read_index);
  add_methods(L, &BUFFER_TYPE, (const luaL_Reg[]){{"nonzero", nonzero}, {NULL, NULL}});
  add_index_markers(L);
}
