/* Launches the kernels of src/core/transfer/strided.cuh. A walk's first view is the target. */
#include "core/transfer/strided.h"

#include "core/base/integers.h"
#include "core/kernel/builtin.h"
#include "core/transfer/strided_shared.h"
#include "core/transfer/walk.h"

#include <stdlib.h>
#include <string.h>

enum { WIDEST_UNIT = 16, LEAST_TILED_LENGTH = 16 };

/* Doubles the unit while solid rows, all aligned, allow it. Returns the unit's size. */
static size_t widen(Walk *walk, size_t size, CUdeviceptr addresses) {
  Axis *row = &walk->axes[walk->rank - 1];
  if (row->first_stride != 1 || row->second_stride != 1) return size;
  int64_t counts = row->length;
  for (const Axis *axis = walk->axes; axis < row; axis++)
    counts |= axis->first_stride | axis->second_stride;
  for (; size < WIDEST_UNIT && counts % 2 == 0 && addresses % (2 * size) == 0; counts /= 2) {
    size *= 2;
    walk->count /= 2;
    row->length /= 2;
    for (Axis *axis = walk->axes; axis < row; axis++) {
      axis->first_stride /= 2;
      axis->second_stride /= 2;
    }
  }
  return size;
}

static Error *run(Launch *launch, const char *name, size_t size, void **parameters) {
  launch->name = name;
  return builtin_launch(launch, parameters, "core/transfer/strided.cuh", "%s<%zu>", name, size);
}

/* The axis along which the source is densest, if that is not the last and both are long. */
static Axis *axis_to_turn(Walk *walk) {
  Axis *last = &walk->axes[walk->rank - 1], *densest = last;
  for (Axis *axis = walk->axes; axis < last; axis++)
    if (axis->second_stride && llabs(axis->second_stride) < llabs(densest->second_stride))
      densest = axis;
  bool tiles_fill = densest->length >= LEAST_TILED_LENGTH && last->length >= LEAST_TILED_LENGTH;
  return densest != last && tiles_fill ? densest : NULL;
}

static int64_t tile_count(Axis axis) { return ceiling_divide(axis.length, TILE); }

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
