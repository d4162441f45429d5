/* Texture and surface objects. A setting that a GPU would silently ignore is refused. */
#pragma once

#include "core/texture/texture_array.h"

typedef struct Sampling {
  CUfilter_mode filter, mipmap_filter;
  CUaddress_mode address[3]; /* x, y, z */
  bool normalized_coordinates;
  bool normalized_values; /* integers are read as floats, from 0 or -1 to 1 */
  double border[4];       /* as a fetch gives it */
} Sampling;

enum { TEXTURE_USES = 2 };

/* A surface is a texture whose storage is written. */
typedef struct Texture {
  Resource resource;
  unsigned long long handle;
  Use storage; /* held */
  Texels texels;
  CUDA_RESOURCE_DESC place;
  CUDA_TEXTURE_DESC sampling;
} Texture;

MUST_CHECK Error *texture_over_array(TextureArray *array, const Sampling *sampling,
                                     Texture **texture);

/* Over the buffer's own memory. The texels have its dtype and shape. */
MUST_CHECK Error *texture_over_buffer(const Buffer *buffer, const Texels *texels,
                                      const Sampling *sampling, Texture **texture);

/* Over the first level. */
MUST_CHECK Error *surface_over_array(TextureArray *array, Texture **surface);

static inline bool texture_is_surface(const Texture *texture) {
  return texture->storage.access == ACCESS_WRITE;
}

/* What a kernel that has it uses. */
static inline void texture_uses(Texture *texture, Use uses[TEXTURE_USES]) {
  uses[0] = resource_use(&texture->resource, ACCESS_READ);
  uses[1] = texture->storage;
}
