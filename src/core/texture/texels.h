/* A shape and a dtype, read as an image: {[layers,] [depth,] [height,] width [, channels]}. */
#pragma once

#include "core/runtime/buffer.h"

typedef struct Texels {
  Dtype dtype;
  Shape shape;
  int channels; /* 1 when the shape has no axis for them */
  bool layered;
  /* Derived. */
  CUarray_format format;
  int dimensions;
  size_t size[3]; /* x, y, and z or the layers; 1 where there is no such axis */
} Texels;

/* Fills in the derived members, or says why no texture can be like this. */
MUST_CHECK Error *texels_derive(Texels *texels);

/* Those of the next mipmap level. False if these are the last. */
bool texels_halve(Texels *texels);

static inline size_t texels_row_bytes(const Texels *texels) {
  return texels->size[0] * (size_t)texels->channels * DTYPES[texels->dtype].size;
}

static inline size_t texels_bytes(const Texels *texels) {
  return texels_row_bytes(texels) * texels->size[1] * texels->size[2];
}

/* The bytes from one row of a buffer of this shape to the next, or 0 unless each row is contiguous
 * and all are evenly spaced. */
size_t texels_pitch(const Texels *texels, const Buffer *buffer);

/* `limits` are the device attributes for x, y and z, with 0 for none. `what` names the image. */
MUST_CHECK Error *texels_check_limits(const Texels *texels, Device *device, const char *what,
                                      const CUdevice_attribute limits[3]);
