/* What lua/cuda/graph.lua needs in order to follow the buffers of a recording. */
#include "bind/buffer/buffer.h"
#include "bind/open.h"
#include "bind/runtime/graph.h"

/* native.hold(value): for an open buffer, a second owner of its memory; otherwise nothing. */
static int hold(lua_State *L) {
  if (!to_buffer(L, 1)) return 0;
  Buffer *held = new_buffer_handle(L, buffer_device(to_buffer(L, 1)));
  *held = *check_buffer(L, 1);
  resource_retain(&held->allocation->resource);
  open_buffer_handle(L, -1);
  return 1;
}

/* native.graph_uses(graph, buffer) */
static int uses(lua_State *L) {
  const Buffer *buffer = to_buffer(L, 2);
  lua_pushboolean(L, buffer && graph_uses(check_handle(L, 1, &GRAPH_TYPE),
                                          &buffer->allocation->resource, buffer->range));
  return 1;
}

void open_buffer_graph(lua_State *L) {
  add_functions(L, NATIVE_INDEX,
                (const luaL_Reg[]){{"hold", hold}, {"graph_uses", uses}, {NULL, NULL}});
}
