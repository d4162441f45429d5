/* CUDA arrays: images in the device's own layout, which only textures, surfaces and copies reach.
 */
#pragma once

#include "core/texture/texels.h"

typedef struct TextureArray TextureArray;

struct TextureArray {
  Resource resource; /* its range counts the bytes of its levels, one after another */
  Texels texels;     /* of the first level */
  int level_count;
  CUarray handle;          /* the first level */
  CUmipmappedArray mipmap; /* with more levels than one */
  TextureArray *parent;    /* held, by an array that is one level of another */
  bool suits_surfaces;     /* of one that has no parent */
};

/* Checks the texels against the device's limits, and tells how many bytes the array will take. */
MUST_CHECK Error *texture_array_measure(Device *device, const Texels *texels, int level_count,
                                        size_t *bytes);

/* Its contents are undefined. It is charged to the device's pacer. */
MUST_CHECK Error *texture_array_create(Device *device, const Texels *texels, int level_count,
                                       TextureArray **array);

/* Says why no surface can be made over it. A texture may be larger than any surface. */
MUST_CHECK Error *texture_array_check_surface(const TextureArray *array);

/* `level` counts from 0 and is in range. */
MUST_CHECK Error *texture_array_level(TextureArray *array, int level, TextureArray **result);

/* Copies between the first level and any buffer of its dtype and shape, on a stream of the array's
 * device. `access` is what is done to the array. */
MUST_CHECK Error *texture_array_copy(Stream *stream, TextureArray *array, const Buffer *buffer,
                                     Access access);
