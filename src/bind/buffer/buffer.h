/* cuda.Buffer: owners of memory, and views of them. Its object is a Buffer. */
#pragma once

#include "bind/buffer/rows.h"
#include "bind/check.h"

extern const HandleType BUFFER_TYPE;

/* Only an owner holds a reference to the allocation. A view's user value is its owner, and closing
 * the owner closes its views. */
typedef struct BufferHandle {
  Handle handle;
  RowState row;
  Buffer buffer;
  bool is_view;
  Link views; /* an owner's list, or a view's place in it */
} BufferHandle;

static inline Buffer *handle_buffer(const Handle *handle) {
  Buffer *buffer = handle ? handle->object : NULL;
  if (!buffer || buffer->allocation->resource.revoked) return NULL;
  LIST_MEMBER(buffer, BufferHandle, buffer)->row.is_used = true;
  return buffer;
}

/* The buffer at `index`, or NULL for anything else, a closed or reclaimed buffer too. */
static inline Buffer *to_buffer(lua_State *L, int index) {
  return handle_buffer(to_handle(L, index, &BUFFER_TYPE));
}

static inline Buffer *check_buffer(lua_State *L, int index) {
  Buffer *buffer = to_buffer(L, index);
  if (!buffer) raise_bad_handle(L, index, &BUFFER_TYPE);
  return buffer;
}

typedef struct BufferOptions {
  Device *device;
  Placement placement;
  bool pitched;
} BufferOptions;

/* Pushes a buffer in new memory with undefined contents, ordered on stream_for_device. This paces
 * the collector, and collects and retries when memory runs out, so any handle may be closed after
 * it. `shape` may be another buffer's. */
Buffer *push_new_buffer(lua_State *L, Dtype dtype, const Shape *shape, BufferOptions options);

/* The same, holding the nested table at `index`. Scratch values may lie below it on the stack. */
void push_nested_buffer(lua_State *L, int index, Dtype dtype, BufferOptions options);

/* Pushes a closed buffer to be filled in. Once it has an allocation, open_buffer_handle on its
 * index makes it the owner of one reference to that. */
Buffer *new_buffer_handle(lua_State *L, Device *device);
void open_buffer_handle(lua_State *L, int index);

/* Pushes a view that is a copy of the buffer at `index`, for the caller to narrow. */
Buffer *push_view(lua_State *L, int index);

/* Tells that indexing gave this view; see rows.h. */
static inline Buffer *as_row(Buffer *view) {
  LIST_MEMBER(view, BufferHandle, buffer)->row.is_row = true;
  return view;
}

/* Collects garbage if that is due before `coming` more bytes are charged to the pacer. */
void pace_collector(lua_State *L, Pacer *pacer, Device *device, Memory memory, size_t coming);

/* After `error` in a step that allocates on `device`: if memory ran out and this is the first
 * attempt, frees what can be freed and returns true for another. Raises any other error. */
bool should_retry(lua_State *L, Device *device, int attempt, Error *error);

/* Runs such a step, an Error * expression. It fetches its handles itself, as a retry collects. */
#define RETRYING(L, device, step)                                                                  \
  for (int attempt = 0; should_retry(L, device, attempt, step);) attempt++

/* The options of cuda.zeros and the like. With no `device` the default is the current one. */
BufferOptions check_buffer_options(lua_State *L, int index, Device *device, Memory memory);

/* Where a copy goes by default: stream_for_device of the end that is not pinned memory. */
Stream *stream_for_copy(lua_State *L, const Buffer *target, const Buffer *source);

/* Copies the buffer, table or string at `index` to a buffer, as copy_from does with those options.
 */
void copy_value(lua_State *L, int target_index, int index, int options);

/* x[i], for BUFFER_TYPE. */
int index_buffer(lua_State *L);
