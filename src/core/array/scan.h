/* Running sums. */
#pragma once

#include "core/array/scan_shared.h"
#include "core/kernel/launch.h"
#include "core/transfer/scratch.h"

/* As in NumPy, integers and bool add up in 64 bits. */
Dtype scan_dtype(Dtype dtype);

/* `target` is a new buffer of that dtype, with the source's shape. */
MUST_CHECK Error *scan(Stream *stream, const Buffer *target, const Buffer *source, int axis);

typedef enum ScanWay {
  SCAN_COLUMNS, /* a thread takes a whole line */
  SCAN_ROWS,    /* threads share a line, whose elements are neighbours */
  SCAN_TURNED   /* the lines are copied into rows, and back */
} ScanWay;

/* How a scan adds. It depends on the shape and the dtype alone, so any kernel that follows it gives
 * the same bits. */
typedef struct ScanMethod {
  ScanWay way;
  int64_t count, length, stride; /* see Lines */
  int sum_size;
  int depth, width; /* of a thread's share of a row: its packs, and their elements */
} ScanMethod;

/* For a shape that is not empty, and the target's dtype. */
ScanMethod scan_method(const Shape *shape, int axis, Dtype dtype);

/* Gives a launch its blocks, and fills in the Lines, for a kernel that calls scan_columns or
 * scan_rows of scan.cuh as the method says. It reads `bytes_read` for each element. */
MUST_CHECK Error *scan_prepare(Scratch *scratch, const ScanMethod *method, size_t bytes_read,
                               Launch *launch, Lines *lines);
