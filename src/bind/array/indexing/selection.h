/* What an index selects. Its integers and ranges give a view, from which its buffers pick. */
#pragma once

#include "bind/buffer/buffer.h"

/* Positions, or a mask. */
typedef struct Picker {
  int index;      /* on the stack */
  int axis;       /* the first of the view's that it picks along */
  int shown_axis; /* the same in the indexed buffer, from 1; or 0 for none */
} Picker;

typedef struct Selection {
  int view; /* on the stack */
  int picker_count;
  int place;        /* as in core/array/picking.h */
  bool is_of_masks; /* the same */
  Picker pickers[MAX_DIMENSIONS];
} Selection;

/* Pushes the view of the buffer at 1 for the list or buffer at 2, and above it the pickers. No
 * pending work is queued. */
Buffer *push_selection(lua_State *L, Selection *selection);

/* The number at 2 as a position along the first axis, from 0. Only a read may look past the end. */
int64_t check_row_number(lua_State *L, const Buffer *buffer, Access access);

/* Adds cuda.new_axis and cuda.rest to the module. */
void add_index_markers(lua_State *L);
