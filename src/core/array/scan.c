/* Chooses between the kernels of src/core/array/scan.cuh, and launches one. */
#include "core/array/scan.h"

#include "core/array/scan_shared.h"
#include "core/base/integers.h"
#include "core/kernel/builtin.h"
#include "core/transfer/scratch.h"

static const char FILE_NAME[] = "core/array/scan.cuh";

enum { LONG_ROW = 1 << 22 };

/* Fewer threads on a row would read and write parts of sectors. */
enum { LEAST_TEAM = 4 };

/* Prefetching further than this part of the L2 cache loses lines before they are used. */
enum { CACHE_PARTS = 8 };

/* A thread can take a whole line if that is short, or if there are enough to fill the device. */
enum { SHORT_LINE = 16, MANY_LINES = 1 << 13, LEAST_WIDTH = 8 };

Dtype scan_dtype(Dtype dtype) {
  if (dtype_is(dtype, KIND_BOOL | KIND_SIGNED)) return DTYPE_INT64;
  return dtype_is(dtype, KIND_UNSIGNED) ? DTYPE_UINT64 : dtype;
}

static Error *scan_rows(Scratch *scratch, const Buffer *target, const Buffer *source) {
  int64_t length = source->shape.lengths[source->shape.rank - 1];
  int64_t sum_size = (int64_t)DTYPES[DTYPES[target->dtype].working].size,
          width = PACK_BYTES / sum_size;
  int depth = length < LONG_ROW ? SHALLOW : DEEP;
  int64_t threads = ceiling_divide(length, width * depth), tiles = ceiling_divide(threads, THREADS);
  Rows rows = {source->size / length, length, (uint32_t)tiles, LEAST_TEAM, false, 0};
  while (rows.team < THREADS && rows.team < threads) rows.team *= 2;
  rows.are_aligned = source->address % ((uint64_t)width * DTYPES[source->dtype].size) == 0 &&
                     (rows.count == 1 || length % width == 0);
  int cache_size = 0;
  if (depth == DEEP)
    TRY(device_attribute(scratch->stream->device, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &cache_size));
  rows.ahead = (uint32_t)((size_t)cache_size / CACHE_PARTS / DTYPES[source->dtype].size);

  Launch launch;
  builtin_init(&launch, scratch->stream, "cumsum",
               ceiling_divide(rows.count * rows.team, THREADS) * tiles, THREADS);
  launch_add_use(&launch, buffer_use(target, ACCESS_WRITE));
  launch_add_use(&launch, buffer_use(source, ACCESS_READ));
  Buffer posts = {0};
  CUdeviceptr tickets = 0; /* a count, after the posts */
  if (tiles > 1) {
    int64_t words = rows.count * tiles * sum_size / 4;
    TRY(scratch_zeros(scratch, DTYPE_UINT64, words + 1, &posts));
    tickets = posts.address + (uint64_t)words * sizeof(uint64_t);
    launch_add_use(&launch, buffer_use(&posts, ACCESS_WRITE));
  }
  CUdeviceptr to = target->address, from = source->address;
  return builtin_launch(&launch, (void *[]){&rows, &posts.address, &tickets, &to, &from}, FILE_NAME,
                        "scan_rows<%s, %s, %d>", DTYPES[target->dtype].device_name,
                        DTYPES[source->dtype].device_name, depth);
}

static Error *scan_along(Scratch *scratch, const Buffer *target, Buffer source, int axis) {
  int64_t length = source.shape.lengths[axis], lines = source.size / length;
  int64_t stride = target->strides[axis];
  if (length > SHORT_LINE && (lines < MANY_LINES || stride < LEAST_WIDTH))
    return scratch_along(scratch, scan_rows, target, &source, axis);

  TRY(scratch_pack(scratch, &source));
  Launch launch;
  builtin_init(&launch, scratch->stream, "cumsum", ceiling_divide(lines, COLUMN_THREADS),
               COLUMN_THREADS);
  launch_add_use(&launch, buffer_use(target, ACCESS_WRITE));
  launch_add_use(&launch, buffer_use(&source, ACCESS_READ));
  CUdeviceptr to = target->address;
  return builtin_launch(&launch, (void *[]){&lines, &length, &stride, &to, &source.address},
                        FILE_NAME, "scan_columns<%s, %s>", DTYPES[target->dtype].device_name,
                        DTYPES[source.dtype].device_name);
}

Error *scan(Stream *stream, const Buffer *target, const Buffer *source, int axis) {
  TRY(dtype_require(source->dtype, REAL_KINDS, "cumsum"));
  if (!source->size) return NULL;
  Scratch scratch = {.stream = stream};
  return scratch_end(&scratch, scan_along(&scratch, target, *source, axis));
}
