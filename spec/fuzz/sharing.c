/* A libFuzzer entry for sharing handles: any text, and any layout under a right checksum. */
#include "core/interop/pointer.h"
#include "core/interop/share_handle.h"
#include "core/kernel/loop.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What is accepted has one spelling, and views of it can be taken without overflow. */
static bool decodes(Bytes text) {
  Shared shared;
  Error *error = share_handle_decode(text, &shared);
  error_free(error);
  if (error) return false;
  if (!bytes_contain(text, share_handle_encode(&shared).text)) abort();

  Buffer *view = &shared.layout;
  error_free(buffer_check_bounds(view, (Range){0, 1 << 20}));
  for (int axis = 0; view->size && axis < view->shape.rank; axis++) {
    Buffer last = *view;
    buffer_select(&last, axis, view->shape.lengths[axis] - 1);
    if (last.range.begin - view->range.begin >= view->range.end - view->range.begin) abort();
  }
  buffers_simplify(view, 1);
  return true;
}

/* Mutation alone would never find a checksum, so the bytes also stand for the fields. */
static void decode_fields(const uint8_t *data, size_t size) {
  struct {
    uint8_t dtype, rank, read_only, damage;
    uint64_t offset;
    int64_t axes[MAX_DIMENSIONS][2];
  } fields = {0};
  memcpy(&fields, data, size < sizeof fields ? size : sizeof fields);
  Shared shared = {.read_only = fields.read_only & 1,
                   .layout = {.address = fields.offset,
                              .dtype = fields.dtype,
                              .shape.rank = fields.rank % (MAX_DIMENSIONS + 1)}};
  for (int axis = 0; axis < MAX_DIMENSIONS; axis++) {
    shared.layout.shape.lengths[axis] = fields.axes[axis][0];
    shared.layout.strides[axis] = fields.axes[axis][1];
  }
  ShareHandle handle = share_handle_encode(&shared);
  Bytes text = bytes_of(handle.text);
  if (!decodes(text)) return;
  handle.text[fields.damage % text.size] ^= 1;
  if (decodes(text)) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  decodes((Bytes){(const char *)data, size});
  if (size) decode_fields(data, size);
  return 0;
}
