/* Stretches the source and the indices over the result, for src/core/array/gather.cuh. */
#include "core/array/gather.h"

#include "core/array/broadcast.h"
#include "core/array/gather_shared.h"
#include "core/base/integers.h"
#include "core/kernel/builtin.h"
#include "core/kernel/loop.h"
#include "core/transfer/scratch.h"

#include <stdio.h>

enum { MAX_FILE_TEXT = 128 };

enum { TARGET, SOURCE, INDICES, VIEW_COUNT };

/* Puts `count` axes of length 1 in place of `removed` axes from `at` on. */
static void splice_axes(Buffer *view, int at, int removed, int count) {
  Buffer old = *view;
  view->shape.rank += count - removed;
  for (int axis = at; axis < view->shape.rank; axis++) {
    bool is_new = axis < at + count;
    view->shape.lengths[axis] = is_new ? 1 : old.shape.lengths[axis - count + removed];
    view->strides[axis] = is_new ? 0 : old.strides[axis - count + removed];
  }
}

/* Leaves two views that broadcast to the result: the source's first slice, and the indices. */
static Error *align(const Gather *request, Buffer *source, Buffer *indices) {
  int rank = source->shape.rank, axis = request->axis;
  if (request->kind == GATHER_FLAT) {
    source->shape.rank = 0;
  } else if (request->kind == GATHER_ALONG) {
    if (indices->shape.rank != rank)
      return error_new("indices of shape %s need as many axes as shape %s has",
                       shape_text(&indices->shape).text, shape_text(&source->shape).text);
    splice_axes(source, axis, 1, 1);
  } else {
    if (rank - 1 + indices->shape.rank > MAX_DIMENSIONS)
      return error_new("the result would have more than %d axes", MAX_DIMENSIONS);
    splice_axes(source, axis, 1, indices->shape.rank);
    splice_axes(indices, indices->shape.rank, 0, rank - 1 - axis);
  }
  return NULL;
}

Error *gather_shape(const Gather *request, const Buffer *source, const Buffer *indices,
                    Shape *shape) {
  Buffer views[] = {*source, *indices};
  TRY(align(request, &views[0], &views[1]));
  Error *error = broadcast_shapes((const Buffer *[]){&views[0], &views[1]}, 2, shape);
  if (!error) return NULL;
  error_free(error);
  return error_new("shape %s and indices of shape %s do not broadcast outside axis %d",
                   shape_text(&source->shape).text, shape_text(&indices->shape).text,
                   request->axis + 1);
}

static void write_format(char format[FORMAT_SIZE], const Gather *request) {
  size_t size = 0;
  for (const char *at = request->file; at && *at && size < MAX_FILE_TEXT; at++) {
    if (*at == '%') format[size++] = '%';
    format[size++] = *at;
  }
  if (size) size += (size_t)snprintf(format + size, FORMAT_SIZE - size, ":%d: ", request->line);
  snprintf(format + size, FORMAT_SIZE - size, "index %%d is out of range 1..%%d");
}

static Error *pick(Scratch *scratch, const Gather *request, Buffer views[VIEW_COUNT]) {
  Buffer *source = &views[SOURCE];
  Shape flat = {1, {source->size}};
  if (request->kind == GATHER_FLAT && !buffer_reshape(source, &flat)) {
    TRY(scratch_pack(scratch, source));
    buffer_reshape(source, &flat);
  }
  int axis = request->kind == GATHER_FLAT ? 0 : request->axis;
  Picked picked = {.length = source->shape.lengths[axis], .stride = source->strides[axis]};
  write_format(picked.format, request);

  Launch launch;
  builtin_init(&launch, scratch->stream, request->kind == GATHER_ALONG ? "take_along" : "take",
               ceiling_divide(views[TARGET].size, (int64_t)THREADS * DEPTH), THREADS);
  TRY(launch_may_fail(&launch, NULL, 0, &picked.reporter));
  for (int i = 0; i < VIEW_COUNT; i++)
    launch_add_use(&launch, buffer_use(&views[i], i == TARGET ? ACCESS_WRITE : ACCESS_READ));

  TRY(align(request, source, &views[INDICES]));
  broadcast_view(source, &views[TARGET].shape);
  broadcast_view(&views[INDICES], &views[TARGET].shape);
  buffers_simplify(views, VIEW_COUNT);
  PairLoop loop = pair_loop(source, &views[INDICES]);
  void *parameters[] = {&loop, &picked, &views[TARGET].address, &source->address,
                        &views[INDICES].address};
  return builtin_launch(&launch, parameters, "core/array/gather.cuh", "gather<%zu, %s>",
                        DTYPES[source->dtype].size, DTYPES[views[INDICES].dtype].device_name);
}

Error *gather(Stream *stream, const Gather *request, const Buffer *target, const Buffer *source,
              const Buffer *indices) {
  TRY(dtype_require(indices->dtype, INTEGER_KINDS, "take"));
  if (!target->size) return NULL;
  Scratch scratch = {.stream = stream};
  return scratch_end(&scratch, pick(&scratch, request, (Buffer[]){*target, *source, *indices}));
}
