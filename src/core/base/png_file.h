/* PNG files to and from packed pixels. */
#pragma once

#include "core/base/dtype.h"
#include "core/base/file.h"
#include "core/base/shape.h"

typedef struct PngPixels {
  Dtype dtype; /* uint8 or uint16 */
  Shape shape; /* height, width, and 1 to 4 channels: grey, grey and alpha, RGB, RGBA */
  unsigned char *pixels;
} PngPixels;

/* Palettes and depths below 8 are expanded, and a transparent colour becomes an alpha channel. The
 * caller frees the pixels, also after a failure. */
MUST_CHECK Error *png_file_read(const File *file, PngPixels *picture);

MUST_CHECK Error *png_file_write(const File *file, const PngPixels *picture);
