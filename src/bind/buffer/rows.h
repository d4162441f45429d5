/* Assigning to rows with Lua's result.
 *
 * `m[i]` is a view, so `m[1], m[2] = m[2], m[1]` would store a row that it has just overwritten.
 * A row here is any view that indexing gives, such as `m[{{}, 2}]`.
 * When a row is assigned to, the views that indexing gave for it remember what it held, and that is
 * what they give when they are assigned in turn. In every other use they stay views. */
#pragma once

#include "bind/state.h"
#include "core/runtime/buffer.h"

/* A part of every buffer's handle. All but `link` starts as zero. */
typedef struct RowState {
  bool is_row;    /* indexing gave this view */
  bool is_part;   /* and the index was a list */
  bool is_used;   /* since it was made, or replaced */
  bool is_stored; /* so that its contents are in another place too */
  bool is_listed;
  bool is_replaced;
  Allocation *former; /* a contiguous copy of what it held before it was replaced, or NULL */
  Link link; /* among the rows that start where it does, from is_listed until is_replaced */
} RowState;

void row_release(RowState *row);

/* Writes the value at one index of the stack to the buffer at another. */
typedef void Store(lua_State *L, int target, int value);

/* `m[i] = value`, where `target` is a view of that row. Both indices are absolute. */
void assign_row(lua_State *L, int target, int value, Store *store);

/* For an assignment to something that is no view: replaces the value, if it is a row that has been
 * assigned to, with what that held. */
void recall_row(lua_State *L, int value);

/* For __newindex: table.remove would shift every item before it failed to clear the last. */
void refuse_table_remove(lua_State *L);
