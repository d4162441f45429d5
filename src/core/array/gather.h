/* Picks elements by their positions, which count from 1. */
#pragma once

#include "core/runtime/buffer.h"

typedef enum GatherKind {
  GATHER_FLAT,   /* single elements, in row-major order */
  GATHER_SLICES, /* whole slices: the indices' axes replace `axis` */
  GATHER_ALONG   /* within each line along `axis`; the other axes broadcast */
} GatherKind;

typedef struct Gather {
  GatherKind kind;
  int axis;
  const char *file; /* with `line`, where an index out of range is reported; may be NULL */
  int line;
} Gather;

MUST_CHECK Error *gather_shape(const Gather *request, const Buffer *source, const Buffer *indices,
                               Shape *shape);

/* `target` is a new buffer of that shape, and the indices are integers. One that is out of range is
 * reported as a failed check in a Lua kernel is. */
MUST_CHECK Error *gather(Stream *stream, const Gather *request, const Buffer *target,
                         const Buffer *source, const Buffer *indices);
