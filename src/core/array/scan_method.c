/* Choosing a scan's method. */
#include "core/array/scan_method.h"

#include "core/array/scan_shared.h"
#include "core/runtime/buffer.h"

enum { LONG_ROW = 1 << 22 };

/* A thread can take a whole line if that is short, or if there are enough to fill the device. */
enum { SHORT_LINE = 16, MANY_LINES = 1 << 13, LEAST_WIDTH = 8 };

Dtype scan_dtype(Dtype dtype) {
  if (dtype_is(dtype, KIND_BOOL | KIND_SIGNED)) return DTYPE_INT64;
  return dtype_is(dtype, KIND_UNSIGNED) ? DTYPE_UINT64 : dtype;
}

ScanMethod scan_method(const Shape *shape, int axis, Dtype dtype) {
  int64_t length = shape->lengths[axis], count = shape_size(shape) / length, stride = 1;
  for (int later = axis + 1; later < shape->rank; later++) stride *= shape->lengths[later];
  int sum_size = (int)DTYPES[DTYPES[dtype].working].size;
  if (length <= SHORT_LINE)
    return (ScanMethod){SCAN_COLUMNS, count, length, stride, sum_size, 1, 1};
  if (count >= MANY_LINES && stride >= LEAST_WIDTH)
    return (ScanMethod){SCAN_COLUMNS, count, length, stride, sum_size, RUN_BYTES / sum_size, 1};
  return (ScanMethod){.way = stride == 1 ? SCAN_ROWS : SCAN_TURNED,
                      .count = count,
                      .length = length,
                      .stride = stride,
                      .sum_size = sum_size,
                      .depth = length < LONG_ROW ? SHALLOW : DEEP,
                      .width = PACK_BYTES / sum_size};
}
