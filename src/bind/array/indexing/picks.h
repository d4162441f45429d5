/* Reading and writing what the pickers of a selection pick. What these push for their own use is
 * closed when the calling function returns. */
#pragma once

#include "bind/array/indexing/selection.h"
#include "core/array/scatter.h"

/* Pushes a copy of the buffer at `index`, converted as `assign` does. Returns its index. */
int push_copy(lua_State *L, int index, Dtype dtype, Device *device);

/* Pushes a view with one axis, or a copy where no view can have that. Returns its index. */
int push_flattened(lua_State *L, int index);

/* How often a mask must be true, as a value's length on an axis tells. Then the device checks that,
 * and nothing waits to learn it. */
typedef struct Hits {
  int64_t count; /* not 0 */
  int axis;      /* from 1 */
} Hits;

/* Pushes a buffer with a row of positions for each axis of a mask, which has at least one. `hits`
 * may be NULL. */
void push_true_positions(lua_State *L, int mask, const Hits *hits);

/* The device that works on the selection, and on the buffer at `values` unless that is 0. Raises if
 * it cannot read one of them. */
Device *check_one_device(lua_State *L, const Selection *selection, int values);

/* Replaces each mask among the pickers with positions. */
void resolve_masks(lua_State *L, Selection *selection, const Hits *hits);

/* The rest need a selection with no masks. */

Shape picked_shape(lua_State *L, const Selection *selection);
Buffer *push_gathered(lua_State *L, const Selection *selection);

/* `values` is the index of a buffer that suits `scatter`, though it may overlap the view; or 0. */
void scatter_to(lua_State *L, Selection *selection, ScatterKind kind, int values, Element element);
