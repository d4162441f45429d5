/* Reads the items of an index. Nothing here allocates once the view is pushed, so no finalizer can
 * change the list or close a buffer meanwhile. */
#include "bind/array/indexing/selection.h"

#include "bind/open.h"

enum { INDEXED = 1, KEY = 2 };

/* A marker is a userdata that holds one of these addresses. */
static const char NEW_AXIS[] = "cuda.new_axis", REST[] = "cuda.rest";

typedef struct Cursor {
  lua_State *L;
  const Buffer *source;
  Buffer *view;
  Selection *selection;
  lua_Integer item, item_count;
  int axis;       /* the source's next */
  int64_t offset; /* in elements */
  bool has_rest;
  /* Beside a buffer, an integer picks too. The picked axes stay where they are only if the items
   * that pick are neighbours. */
  lua_Integer picking_count, first_picking, last_picking;
} Cursor;

static const char *to_marker(lua_State *L, int index) {
  const char *const *name = lua_touserdata(L, index);
  bool is_marker = name && lua_rawlen(L, index) == sizeof *name;
  return is_marker && (*name == NEW_AXIS || *name == REST) ? *name : NULL;
}

/* How many axes the items from `first` on take. */
static lua_Integer count_axes(const Cursor *cursor, lua_Integer first) {
  lua_State *L = cursor->L;
  lua_Integer count = 0;
  for (lua_Integer item = first; item <= cursor->item_count; item++, lua_pop(L, 1)) {
    if (lua_istable(L, KEY))
      lua_rawgeti(L, KEY, item);
    else
      lua_pushvalue(L, KEY);
    const Buffer *buffer = to_buffer_lazily(L, -1);
    count += buffer && buffer->dtype == DTYPE_BOOL ? buffer->shape.rank : !to_marker(L, -1);
  }
  return count;
}

/* Pushes "2, 5" if the index would itself be a range. */
static bool push_as_range(const Cursor *cursor) {
  lua_State *L = cursor->L;
  if (cursor->item_count != 2 && cursor->item_count != 3) return false;
  for (lua_Integer item = 1, number = 0; item <= cursor->item_count; item++) {
    lua_rawgeti(L, KEY, item);
    if (!to_integer(L, -1, &number)) return false;
    lua_pop(L, 1);
    lua_pushfstring(L, item > 1 ? ", %I" : "%I", number);
  }
  lua_concat(L, (int)cursor->item_count);
  return true;
}

/* This mistake explains most others, so each refusal looks for it first. */
static void refuse_excess(const Cursor *cursor) {
  lua_State *L = cursor->L;
  lua_Integer count = count_axes(cursor, 1);
  Shape shape = cursor->source->shape;
  if (count <= shape.rank) return;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (shape.rank == 1 && push_as_range(cursor))
    raise_error(L, "the index is for %lld axes, but shape %s has 1; for a range write x[{{%s}}]",
                count, shape_text(&shape).text, lua_tostring(L, -1));
  raise_error(L, "the index is for %lld %s, but shape %s has %d", count,
              count == 1 ? "axis" : "axes", shape_text(&shape).text, shape.rank);
}

#define REFUSE(cursor, ...) (refuse_excess(cursor), raise_error((cursor)->L, __VA_ARGS__))

static inline int64_t next_length(const Cursor *cursor) {
  if (cursor->axis == cursor->source->shape.rank) refuse_excess(cursor);
  return cursor->source->shape.lengths[cursor->axis];
}

static inline void add_axis(Cursor *cursor, int64_t length, int64_t stride) {
  Shape *shape = &cursor->view->shape;
  if (shape->rank == MAX_DIMENSIONS)
    REFUSE(cursor, "the result would have more than %d axes", MAX_DIMENSIONS);
  cursor->view->strides[shape->rank] = stride;
  shape->lengths[shape->rank++] = length;
}

static inline void keep_axes(Cursor *cursor, lua_Integer count) {
  for (; count > 0; count--, cursor->axis++)
    add_axis(cursor, next_length(cursor), cursor->source->strides[cursor->axis]);
}

static inline void note_picking(Cursor *cursor) {
  if (!cursor->picking_count++) {
    cursor->first_picking = cursor->item;
    cursor->selection->place = cursor->view->shape.rank;
  }
  cursor->last_picking = cursor->item;
}

static inline lua_Integer from_start(lua_Integer position, int64_t length) {
  return position < 0 ? position + length + 1 : position;
}

static inline void read_position(Cursor *cursor) {
  int is_integer = 0;
  int64_t length = next_length(cursor);
  lua_Integer given = lua_tointegerx(cursor->L, -1, &is_integer);
  lua_Integer position = from_start(given, length);
  if (!is_integer)
    REFUSE(cursor, "the index for axis %d is %s, which is no integer", cursor->axis + 1,
           describe_value(cursor->L, -1));
  if (position < 1 || position > length)
    REFUSE(cursor, "index %lld is out of range 1..%lld on axis %d", given, (long long)length,
           cursor->axis + 1);
  note_picking(cursor);
  cursor->offset += (position - 1) * cursor->source->strides[cursor->axis++];
}

/* Whether the table's raw items are all that it has. One that a constructor made has its other keys
 * after those, so one step of a traversal tells. Leaves values on the stack. */
static inline bool is_plain_list(lua_State *L, int index, lua_Integer length) {
  if (length)
    lua_pushinteger(L, length);
  else if (lua_getmetatable(L, index))
    return false;
  else
    lua_pushnil(L);
  return !lua_next(L, index) || !has_stray_keys(L, index, length);
}

static inline lua_Integer read_bound(const Cursor *cursor, int range, int which) {
  static const char *const NAMES[] = {NULL, "first position", "last position", "step"};
  int is_integer = 0;
  bool is_number = lua_rawgeti(cursor->L, range, which) == LUA_TNUMBER;
  lua_Integer bound = lua_tointegerx(cursor->L, -1, &is_integer);
  if (!is_number || !is_integer)
    REFUSE(cursor, "the range for axis %d has %s as its %s, which is no integer", cursor->axis + 1,
           describe_value(cursor->L, -1), NAMES[which]);
  return bound;
}

/* `range` is its index on the stack. */
static inline void read_range(Cursor *cursor, int range) {
  lua_State *L = cursor->L;
  int64_t length = next_length(cursor), stride = cursor->source->strides[cursor->axis];
  lua_Integer size = (lua_Integer)lua_rawlen(L, range);
  if (size == 1 || size > 3 || !is_plain_list(L, range, size))
    REFUSE(cursor,
           "the table for axis %d is no range: write {first, last}, {first, last, step} or {}; "
           "for a list of positions use cuda.array",
           cursor->axis + 1);
  if (!size) return keep_axes(cursor, 1);

  lua_Integer given_first = read_bound(cursor, range, 1), given_last = read_bound(cursor, range, 2);
  lua_Integer first = from_start(given_first, length), last = from_start(given_last, length);
  lua_Integer step = size == 3 ? read_bound(cursor, range, 3) : 1;
  if (!step) REFUSE(cursor, "the range for axis %d has a step of 0", cursor->axis + 1);
  int64_t count = 0;
  if (step > 0 ? first <= last : first >= last) {
    uint64_t size_of_step = step > 0 ? (uint64_t)step : -(uint64_t)step;
    uint64_t reach = step > 0 ? (uint64_t)last - (uint64_t)first : (uint64_t)first - (uint64_t)last;
    uint64_t steps = size_of_step == 1 ? reach : reach / size_of_step;
    bool starts_within = first >= 1 && first <= length;
    if (!starts_within || steps * size_of_step > (uint64_t)(step > 0 ? length - first : first - 1))
      REFUSE(cursor, "index %lld is out of range 1..%lld on axis %d",
             starts_within ? given_last : given_first, (long long)length, cursor->axis + 1);
    cursor->offset += (first - 1) * stride;
    count = (int64_t)steps + 1;
  }
  add_axis(cursor, count, count > 1 ? stride * step : stride);
  cursor->axis++;
}

static void check_mask(const Cursor *cursor, const Shape *mask) {
  const Shape *shape = &cursor->source->shape;
  if (mask->rank > shape->rank - cursor->axis) refuse_excess(cursor);
  for (int own = 0, axis = cursor->axis; own < mask->rank; own++, axis++)
    if (mask->lengths[own] != shape->lengths[axis])
      REFUSE(cursor, "a mask of shape %s does not match shape %s on axis %d, of length %lld",
             shape_text(mask).text, shape_text(shape).text, axis + 1,
             (long long)shape->lengths[axis]);
}

/* A mask with no axes picks along a new one. */
static void read_picker(Cursor *cursor, const Buffer *buffer, int index) {
  if (!dtype_is(buffer->dtype, KIND_BOOL | INTEGER_KINDS))
    REFUSE(cursor,
           "the index for axis %d is a %s buffer; positions are integers, and a mask is bool",
           cursor->axis + 1, DTYPES[buffer->dtype].name);
  bool is_mask = buffer->dtype == DTYPE_BOOL;
  if (is_mask) check_mask(cursor, &buffer->shape);
  Picker picker = {index, cursor->view->shape.rank, cursor->axis + 1};
  note_picking(cursor);
  if (is_mask && !buffer->shape.rank)
    add_axis(cursor, 1, 0);
  else
    keep_axes(cursor, is_mask ? buffer->shape.rank : 1);
  cursor->selection->pickers[cursor->selection->picker_count++] = picker;
  luaL_checkstack(cursor->L, LUA_MINSTACK, NULL);
}

static _Noreturn void refuse_item(const Cursor *cursor) {
  lua_State *L = cursor->L;
  if (to_handle(L, -1, &BUFFER_TYPE)) raise_bad_handle(L, -1, &BUFFER_TYPE);
  if (lua_isboolean(L, -1))
    raise_error(L, "a Lua boolean is no mask: ==, ~= and 'not' look at a buffer as a whole; for "
                   "its elements use :eq, :ne and ~");
  if (!lua_istable(L, KEY))
    raise_error(L, "a buffer's index is an integer, a list, a mask or positions, not %s",
                describe_value(L, KEY));
  raise_error(L,
              "item %lld of the index is %s; expected an integer, a range, a mask, positions, "
              "cuda.new_axis or cuda.rest",
              cursor->item, describe_value(L, -1));
}

/* For the item at `index`, on top. Tells whether it must stay there. */
static bool read_other_item(Cursor *cursor, int index) {
  const Buffer *buffer = to_buffer_lazily(cursor->L, index);
  const char *marker = to_marker(cursor->L, index);
  if (buffer) {
    read_picker(cursor, buffer, index);
  } else if (marker == NEW_AXIS) {
    add_axis(cursor, 1, 0);
  } else if (marker == REST) {
    if (cursor->has_rest) raise_error(cursor->L, "an index can have cuda.rest only once");
    cursor->has_rest = true;
    keep_axes(cursor, cursor->source->shape.rank - cursor->axis - count_axes(cursor, cursor->item));
  } else {
    refuse_item(cursor);
  }
  return buffer;
}

static inline void read_list(Cursor *cursor, int top) {
  lua_State *L = cursor->L;
  cursor->item_count = (lua_Integer)lua_rawlen(L, KEY);
  if (!is_plain_list(L, KEY, cursor->item_count))
    raise_error(L, "the index is not a plain list, with one item for each axis");
  for (; lua_settop(L, top), cursor->item <= cursor->item_count; cursor->item++) {
    int type = lua_rawgeti(L, KEY, cursor->item);
    if (type == LUA_TTABLE)
      read_range(cursor, top + 1);
    else if (type == LUA_TNUMBER)
      read_position(cursor);
    else
      top += read_other_item(cursor, top + 1);
  }
}

Buffer *push_selection(lua_State *L, Selection *selection) {
  Buffer *view = push_view(L, INDEXED);
  const BufferHandle *indexed = lua_touserdata(L, INDEXED);
  Cursor cursor = {L, &indexed->buffer, view, selection, .item = 1, .item_count = 1};
  selection->view = lua_gettop(L);
  selection->is_of_masks = false;
  selection->picker_count = view->shape.rank = 0;
  if (lua_type(L, KEY) == LUA_TTABLE) {
    read_list(&cursor, selection->view);
  } else {
    lua_pushvalue(L, KEY);
    if (!read_other_item(&cursor, selection->view + 1)) lua_pop(L, 1);
  }
  keep_axes(&cursor, cursor.source->shape.rank - cursor.axis);
  if (cursor.last_picking - cursor.first_picking >= cursor.picking_count) selection->place = 0;
  if (!shape_is_empty(&view->shape))
    view->address += (CUdeviceptr)cursor.offset * DTYPES[view->dtype].size;
  buffer_refresh(view);
  return view;
}

int64_t check_row_number(lua_State *L, const Buffer *buffer, Access access) {
  lua_Integer key = 0;
  if (!to_integer(L, KEY, &key))
    raise_error(L, "a buffer's index is an integer, not %s", describe_value(L, KEY));
  if (buffer->shape.rank == 0)
    raise_error(L, "cannot index a buffer with no dimensions; :totable() gives its value");
  lua_Integer length = buffer->shape.lengths[0];
  if (key < 1 || (key > length && access == ACCESS_WRITE))
    raise_error(L, "index %lld is out of range 1..%lld", key, length);
  return key - 1;
}

static int marker_tostring(lua_State *L) {
  lua_pushstring(L, to_marker(L, 1));
  return 1;
}

static void add_marker(lua_State *L, const char *name) {
  *(const char **)lua_newuserdatauv(L, sizeof name, 0) = name;
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, marker_tostring);
  lua_setfield(L, -2, "__tostring");
  lua_setmetatable(L, -2);
  lua_setfield(L, MODULE_INDEX, name + sizeof "cuda." - 1);
}

void add_index_markers(lua_State *L) {
  add_marker(L, NEW_AXIS);
  add_marker(L, REST);
}
