/* Reading and writing a buffer's elements. */
#include "bind/buffer/buffer.h"

#include "bind/buffer/element.h"
#include "bind/buffer/nested.h"
#include "bind/buffer/pending.h"
#include "bind/buffer/write.h"
#include "bind/open.h"
#include "bind/runtime/current.h"
#include "bind/runtime/stream.h"
#include "core/kernel/loop.h"
#include "core/runtime/failed_checks.h"
#include "core/transfer/copy.h"
#include "core/transfer/transfer.h"

Stream *stream_for_copy(lua_State *L, const Buffer *target, const Buffer *source) {
  bool to_host = target->allocation->placement.memory == MEMORY_PINNED;
  return stream_for_device(L, buffer_device(to_host ? source : target));
}

/* A contiguous buffer is read in pieces that stay in the processor's cache. */
enum { PIECE_BYTES = 512 << 10 };

typedef struct Reading {
  Supply supply;
  char *storage;
  int64_t done, piece; /* in elements */
} Reading;

static Error *read_piece(lua_State *L, const Reading *reading, Buffer *piece) {
  *piece = *check_buffer(L, 1);
  if (reading->piece < piece->size) {
    int64_t left = piece->size - reading->done;
    buffers_simplify(piece, 1);
    buffer_slice(piece, 0, reading->done, left < reading->piece ? left : reading->piece);
  }
  return transfer_read(piece, reading->storage);
}

static void refill(lua_State *L, Supply *supply) {
  Reading *reading = (Reading *)supply;
  Device *device = buffer_device(check_buffer(L, 1));
  Buffer piece;
  RETRYING(L, device, read_piece(L, reading, &piece));
  check_deferred(L);
  reading->done += piece.size;
  supply->cursor = reading->storage;
  supply->end = reading->storage + buffer_bytes(&piece);
}

/* x:totable() */
static int totable(lua_State *L) {
  check_no_more(L, 1);
  const Buffer *buffer = check_buffer(L, 1);
  size_t size = buffer_bytes(buffer);
  if (buffer->contiguous && size > PIECE_BYTES) size = PIECE_BYTES;
  luaL_Buffer storage;
  Reading reading = {.supply.refill = refill,
                     .storage = luaL_buffinitsize(L, &storage, size),
                     .piece = (int64_t)(size / DTYPES[buffer->dtype].size)};
  refill(L, &reading.supply);
  push_nested(L, buffer->dtype, &buffer->shape, &reading.supply);
  return 1;
}

/* x:bytes() */
static int bytes(lua_State *L) {
  check_no_more(L, 1);
  const Buffer *buffer = check_buffer(L, 1);
  size_t size = buffer_bytes(buffer);
  luaL_Buffer storage;
  Reading reading = {.storage = luaL_buffinitsize(L, &storage, size), .piece = buffer->size};
  refill(L, &reading.supply);
  luaL_pushresultsize(&storage, size);
  return 1;
}

static void check_same_shape(lua_State *L, int index, const Buffer *target, const Shape *shape) {
  if (!shapes_equal(&target->shape, shape))
    raise_argument(L, index, "shape %s expected, got %s", shape_text(&target->shape).text,
                   shape_text(shape).text);
}

static void copy_buffer(lua_State *L, int target_index, int index, int options) {
  const Buffer *target = check_buffer(L, target_index), *source = check_buffer_lazily(L, index);
  const char *dtype = DTYPES[target->dtype].name;
  if (source->dtype != target->dtype)
    raise_argument(L, index, "%s buffer expected, got %s; convert it with :astype(\"%s\")", dtype,
                   DTYPES[source->dtype].name, dtype);
  check_same_shape(L, index, target, &source->shape);
  write_buffer(L, target_index, index, options);
}

void copy_value(lua_State *L, int target_index, int index, int options) {
  const Buffer *target = check_buffer(L, target_index);
  if (to_handle(L, index, &BUFFER_TYPE)) {
    copy_buffer(L, target_index, index, options);
  } else if (lua_type(L, index) == LUA_TSTRING) {
    if (lua_rawlen(L, index) != buffer_bytes(target))
      raise_argument(L, index, "%zu bytes expected, got %zu", buffer_bytes(target),
                     (size_t)lua_rawlen(L, index));
    write_bytes(L, target_index, lua_tostring(L, index), options);
  } else if (lua_istable(L, index)) {
    luaL_Buffer storage;
    Packed packed;
    int top = lua_gettop(L);
    pack_nested(L, index, target->dtype, &storage, &packed);
    /* A table cannot show the lengths that follow an empty axis. */
    int rank = packed.shape.rank;
    if (rank && !packed.shape.lengths[rank - 1])
      for (; packed.shape.rank < target->shape.rank; packed.shape.rank++)
        packed.shape.lengths[packed.shape.rank] = target->shape.lengths[packed.shape.rank];
    check_same_shape(L, index, target, &packed.shape);
    write_bytes(L, target_index, packed.bytes, options);
    lua_settop(L, top);
  } else {
    raise_expected(L, index, "buffer, table or string");
  }
}

/* x:copy_from(source [, options]) */
static int copy_from(lua_State *L) {
  check_no_more(L, 3);
  lua_settop(L, 3);
  check_options(L, 3, (const char *const[]){"stream", NULL});
  copy_value(L, 1, 2, 3);
  lua_settop(L, 1);
  return 1;
}

/* x:fill(value) */
static int fill(lua_State *L) {
  check_no_more(L, 2);
  write_element(L, 1, check_element(L, 2, check_buffer(L, 1)->dtype));
  lua_settop(L, 1);
  return 1;
}

/* x:ready() */
static int ready(lua_State *L) {
  check_no_more(L, 1);
  const Buffer *buffer = check_buffer(L, 1);
  bool is_ready = false;
  check_status(L, runtime_refuse_in_recording(buffer_device(buffer)->runtime, "ask for a result"));
  check_status(L, history_query(buffer->allocation->resource.history, buffer->range, ACCESS_READ,
                                &is_ready));
  raise_failed_check(L, is_ready ? use_subject(buffer_use(buffer, ACCESS_READ)) : NO_SUBJECT);
  lua_pushboolean(L, is_ready);
  return 1;
}

void open_buffer_move(lua_State *L) {
  static const luaL_Reg METHODS[] = {{"totable", totable},     {"bytes", bytes},
                                     {"copy_from", copy_from}, {"fill", fill},
                                     {"ready", ready},         {NULL, NULL}};
  add_methods(L, &BUFFER_TYPE, METHODS);
}
