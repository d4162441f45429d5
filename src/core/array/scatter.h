/* Writes picked elements. */
#pragma once

#include "core/array/picking.h"

typedef enum ScatterKind {
  SCATTER_PUT, /* of repeated positions, the last in row-major order wins */
  SCATTER_ADD  /* all are added, in no fixed order */
} ScatterKind;

/* The values have the target's dtype, and broadcast to the picked shape; without them, `element`
 * is the one value. Neither they nor the positions overlap the target. The picking is not
 * ALONG_LINES. */
MUST_CHECK Error *scatter(Stream *stream, const Picking *picking, ScatterKind kind,
                          const Buffer *target, const Buffer *values, Element element);
