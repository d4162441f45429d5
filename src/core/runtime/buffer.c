/* The arithmetic of shapes and strides. */
#include "core/runtime/buffer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int64_t element_size(const Buffer *buffer) { return (int64_t)DTYPES[buffer->dtype].size; }

static void advance(Buffer *view, int axis, int64_t steps) {
  view->address += (CUdeviceptr)(steps * view->strides[axis] * element_size(view));
}

void buffer_refresh(Buffer *buffer) {
  int64_t size = 1, below = 0, above = 0;
  bool contiguous = true;
  for (int axis = buffer->shape.rank - 1; axis >= 0 && size; axis--) {
    int64_t length = buffer->shape.lengths[axis], stride = buffer->strides[axis];
    if (length != 1 && stride != size) contiguous = false;
    *(stride < 0 ? &below : &above) += (length - 1) * stride;
    size *= length;
  }
  buffer->size = size;
  buffer->contiguous = contiguous || !size;
  buffer->range = (Range){buffer->address, buffer->address};
  if (!size) return;
  buffer->range.begin += (uint64_t)(below * element_size(buffer));
  buffer->range.end += (uint64_t)((above + 1) * element_size(buffer));
}

/* As in NumPy, an empty axis counts as 1 in the strides and in the check for overflow. */
Error *buffer_lay_out(Buffer *buffer, Dtype dtype, const Shape *shape, size_t row_alignment,
                      size_t *bytes) {
  buffer->dtype = dtype;
  buffer->shape = *shape;
  int64_t extent = element_size(buffer), alignment = (int64_t)row_alignment;
  bool empty = false;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    int64_t length = shape->lengths[axis];
    bool padded = alignment && axis == shape->rank - 1 && axis > 0;
    buffer->strides[axis] = extent / element_size(buffer);
    empty |= length == 0;
    if (__builtin_mul_overflow(extent, length ? length : 1, &extent) ||
        (padded && __builtin_add_overflow(extent, -extent & (alignment - 1), &extent)))
      return error_new("shape %s of %s overflows a 64-bit count of bytes", shape_text(shape).text,
                       DTYPES[dtype].name);
  }
  *bytes = empty ? 0 : (size_t)extent;
  return NULL;
}

void buffer_attach(Buffer *buffer, Allocation *allocation) {
  buffer->allocation = allocation;
  buffer->address = allocation->resource.range.begin;
  buffer_refresh(buffer);
}

Error *buffer_create(Stream *stream, Dtype dtype, const Shape *shape, Memory memory,
                     Buffer *buffer) {
  size_t bytes = 0;
  Allocation *allocation = NULL;
  TRY(buffer_lay_out(buffer, dtype, shape, 0, &bytes));
  TRY(allocation_create(stream, bytes, (Placement){.memory = memory}, &allocation));
  buffer_attach(buffer, allocation);
  return NULL;
}

void buffer_release(Buffer *buffer) {
  resource_release(&buffer->allocation->resource);
  buffer->allocation = NULL;
}

bool buffer_is_pitched(const Buffer *buffer) {
  int last = buffer->shape.rank - 1;
  const int64_t *lengths = buffer->shape.lengths, *strides = buffer->strides;
  if (last < 1 || (lengths[last] > 1 && strides[last] != 1) || strides[last - 1] < lengths[last])
    return false;
  for (int axis = 0; axis < last - 1; axis++)
    if (strides[axis] != strides[axis + 1] * lengths[axis + 1]) return false;
  return true;
}

void buffer_slice(Buffer *view, int axis, int64_t first, int64_t length) {
  if (length && view->size) advance(view, axis, first);
  view->shape.lengths[axis] = length;
  buffer_refresh(view);
}

void buffer_select(Buffer *view, int axis, int64_t position) {
  if (view->size) advance(view, axis, position);
  size_t after = (size_t)(--view->shape.rank - axis) * sizeof(int64_t);
  memmove(view->shape.lengths + axis, view->shape.lengths + axis + 1, after);
  memmove(view->strides + axis, view->strides + axis + 1, after);
  buffer_refresh(view);
}

void buffer_permute(Buffer *view, const int *axes) {
  Buffer old = *view;
  for (int axis = 0; axis < old.shape.rank; axis++) {
    view->shape.lengths[axis] = old.shape.lengths[axes[axis]];
    view->strides[axis] = old.strides[axes[axis]];
  }
  buffer_refresh(view);
}

/* From the last axis on, each new length is cut from a run: a stretch of old axes that step through
 * memory as one. */
bool buffer_reshape(Buffer *view, const Shape *shape) {
  int64_t strides[MAX_DIMENSIONS], run = 1, stride = 1;
  int old = view->shape.rank - 1;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    int64_t length = shape->lengths[axis] ? shape->lengths[axis] : 1;
    for (; view->size && run % length; old--) {
      if (view->shape.lengths[old] == 1) continue;
      if (run == 1) stride = view->strides[old];
      if (view->strides[old] != stride * run) return false;
      run *= view->shape.lengths[old];
    }
    strides[axis] = stride;
    stride *= length;
    run /= length;
  }
  view->shape = *shape;
  memcpy(view->strides, strides, (size_t)shape->rank * sizeof *strides);
  buffer_refresh(view);
  return true;
}

Error *buffer_reinterpret(Buffer *view, Dtype dtype) {
  int64_t from = element_size(view), to = (int64_t)DTYPES[dtype].size;
  const char *name = DTYPES[dtype].name;
  int last = view->shape.rank - 1;
  if (from != to) {
    if (last < 0 || (view->size && view->shape.lengths[last] > 1 && view->strides[last] != 1))
      return error_new("viewing %s as %s needs a last axis that is contiguous",
                       DTYPES[view->dtype].name, name);
    int64_t row = view->shape.lengths[last] * from;
    if (row % to)
      return error_new("the last axis has %" PRId64 " bytes, which is no whole number of %s", row,
                       name);
    bool aligned = view->address % (uint64_t)to == 0;
    for (int axis = 0; axis < last; axis++) {
      aligned &= view->shape.lengths[axis] == 1 || view->strides[axis] * from % to == 0;
      view->strides[axis] = view->strides[axis] * from / to;
    }
    if (!aligned && view->size)
      return error_new("the view is not aligned for %s; :clone() it first", name);
    view->shape.lengths[last] = row / to;
    view->strides[last] = 1;
  }
  view->dtype = dtype;
  buffer_refresh(view);
  return NULL;
}

bool shapes_equal(const Shape *a, const Shape *b) {
  return a->rank == b->rank &&
         memcmp(a->lengths, b->lengths, (size_t)a->rank * sizeof *a->lengths) == 0;
}

ShapeText shape_text(const Shape *shape) {
  ShapeText result = {"{"};
  size_t used = 1;
  for (int axis = 0; axis < shape->rank; axis++)
    used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64,
                             axis ? ", " : "", shape->lengths[axis]);
  result.text[used] = '}';
  return result;
}
