/* Launches the kernels of lua/cuda/kernels/strided.cuh. */
#include "core/strided.h"

#include "core/builtin.h"
#include "core/launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_UNIT = 16, TILE = 64, TILE_THREADS = 256, LEAST_TILED_LENGTH = 16 };

typedef struct Axis {
  int64_t length, target_stride, source_stride;
} Axis;

typedef struct Walk {
  int64_t count, rank;
  Axis axes[MAX_DIMENSIONS];
} Walk;

static Walk walk_of(const Buffer *target, const Buffer *source) {
  Walk walk = {.count = target->size, .rank = target->shape.rank};
  for (int axis = 0; axis < walk.rank; axis++)
    walk.axes[axis] =
        (Axis){target->shape.lengths[axis], target->strides[axis], source->strides[axis]};
  return walk;
}

/* Doubles the unit while solid rows, all aligned, allow it. Returns the unit's size. */
static size_t widen(Walk *walk, size_t size, CUdeviceptr addresses) {
  Axis *row = &walk->axes[walk->rank - 1];
  if (row->target_stride != 1 || row->source_stride != 1) return size;
  int64_t counts = row->length;
  for (const Axis *axis = walk->axes; axis < row; axis++)
    counts |= axis->target_stride | axis->source_stride;
  for (; size < WIDEST_UNIT && counts % 2 == 0 && addresses % (2 * size) == 0; counts /= 2) {
    size *= 2;
    walk->count /= 2;
    row->length /= 2;
    for (Axis *axis = walk->axes; axis < row; axis++) {
      axis->target_stride /= 2;
      axis->source_stride /= 2;
    }
  }
  return size;
}

static Error *run(Launch *launch, const char *name, size_t size, void **parameters) {
  char instance[sizeof "transpose<16>"];
  const Kernel *kernel = NULL;
  snprintf(instance, sizeof instance, "%s<%zu>", name, size);
  TRY(builtin_kernel(launch->stream->device, "cuda/kernels/strided.cuh", instance, &kernel));
  launch->name = name;
  return launch_kernel(launch, kernel, parameters);
}

/* The axis along which the source is densest, if that is not the last and both are long. */
static Axis *axis_to_turn(Walk *walk) {
  Axis *last = &walk->axes[walk->rank - 1], *densest = last;
  for (Axis *axis = walk->axes; axis < last; axis++)
    if (axis->source_stride && llabs(axis->source_stride) < llabs(densest->source_stride))
      densest = axis;
  bool tiles_fill = densest->length >= LEAST_TILED_LENGTH && last->length >= LEAST_TILED_LENGTH;
  return densest != last && tiles_fill ? densest : NULL;
}

static int64_t tile_count(Axis axis) { return (axis.length + TILE - 1) / TILE; }

Error *strided_copy(Stream *stream, const Buffer *target, const Buffer *source) {
  Walk walk = walk_of(target, source);
  CUdeviceptr to = target->address, from = source->address;
  size_t size = widen(&walk, DTYPES[target->dtype].size, to | from);
  Launch launch;
  launch_init(&launch, stream, walk.count);
  launch_add_use(&launch, buffer_use(target, ACCESS_WRITE));
  launch_add_use(&launch, buffer_use(source, ACCESS_READ));
  Axis *turned = axis_to_turn(&walk);
  if (!turned) return run(&launch, "copy", size, (void *[]){&walk, &to, &from});

  Axis down = walk.axes[--walk.rank], across = *turned;
  turned->length = 1;
  walk.count /= down.length * across.length;
  launch.size.sizes[0] = walk.count * tile_count(down) * tile_count(across);
  launch.counts_blocks = true;
  launch.block = (Extent){1, {TILE_THREADS, 1, 1}};
  return run(&launch, "transpose", size, (void *[]){&walk, &down, &across, &to, &from});
}

Error *strided_fill(Stream *stream, const Buffer *target, const void *element) {
  Walk walk = walk_of(target, target);
  CUdeviceptr to = target->address;
  size_t element_size = DTYPES[target->dtype].size, size = widen(&walk, element_size, to);
  _Alignas(WIDEST_UNIT) char unit[WIDEST_UNIT];
  for (size_t offset = 0; offset < size; offset += element_size)
    memcpy(unit + offset, element, element_size);
  Launch launch;
  launch_init(&launch, stream, walk.count);
  launch_add_use(&launch, buffer_use(target, ACCESS_WRITE));
  return run(&launch, "fill", size, (void *[]){&walk, &to, unit});
}
