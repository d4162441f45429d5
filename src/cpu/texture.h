/* Texture and surface objects. They never change, so a running kernel reads them without the lock.
 */
#pragma once

#include "cpu/array.h"

/* A surface is one level, with no sampling. */
typedef struct Texture {
  Object object;
  CUresourcetype resource;
  CUDA_TEXTURE_DESC sampling;
  unsigned level_count;
  Image levels[];
} Texture;

extern const ObjectType CPU_TEXTURE, CPU_SURFACE;

/* Makes a texture that the caller owns, or one that is part of a module's reference. */
CUresult cpu_open_texture(Context *context, const CUDA_RESOURCE_DESC *resource,
                          const CUDA_TEXTURE_DESC *sampling, bool is_part, Texture **texture);
CUresult cpu_open_surface(Context *context, CUarray array, bool is_part, Texture **surface);

/* Whether a fetch gives floats. */
bool cpu_reads_floats(const Image *image, const CUDA_TEXTURE_DESC *sampling);
