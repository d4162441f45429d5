/* Temporary buffers, and the copies that bring views into the layout that a kernel needs. */
#include "core/transfer/scratch.h"

#include "core/transfer/copy.h"

#include <assert.h>

Error *scratch_empty(Scratch *scratch, Dtype dtype, const Shape *shape, Buffer *buffer) {
  assert(scratch->count < MAX_SCRATCH_BUFFERS);
  TRY(buffer_create(scratch->stream, dtype, shape, MEMORY_DEVICE, buffer));
  scratch->held[scratch->count++] = buffer->allocation;
  return NULL;
}

Error *scratch_zeros(Scratch *scratch, Dtype dtype, int64_t count, Buffer *buffer) {
  TRY(scratch_empty(scratch, dtype, &(Shape){1, {count}}, buffer));
  return buffer_fill(scratch->stream, buffer, &(Element){0});
}

Error *scratch_pack(Scratch *scratch, Buffer *view) {
  if (view->contiguous) return NULL;
  Buffer original = *view;
  TRY(scratch_empty(scratch, original.dtype, &original.shape, view));
  return buffer_copy(scratch->stream, view, &original);
}

static Buffer with_axis_last(const Buffer *buffer, int axis) {
  int order[MAX_DIMENSIONS], last = buffer->shape.rank - 1;
  for (int i = 0; i < last; i++) order[i] = i + (i >= axis);
  order[last] = axis;
  Buffer view = *buffer;
  buffer_permute(&view, order);
  return view;
}

Error *scratch_along(Scratch *scratch, RowWork *work, const Buffer *target, const Buffer *source,
                     int axis) {
  Buffer to = with_axis_last(target, axis), from = with_axis_last(source, axis), rows;
  TRY(scratch_pack(scratch, &from));
  if (to.contiguous) return work(scratch, &to, &from);
  TRY(scratch_empty(scratch, to.dtype, &to.shape, &rows));
  TRY(work(scratch, &rows, &from));
  return buffer_copy(scratch->stream, &to, &rows);
}

Error *scratch_end(Scratch *scratch, Error *error) {
  while (scratch->count) resource_release(&scratch->held[--scratch->count]->resource);
  return error;
}
