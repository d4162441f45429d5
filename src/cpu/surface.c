/* Unfiltered access to an image: surface loads and stores, and questions about its shape. */
#include <string.h>

#include "cpu/sample.h"

static PtxGeometry geometry_of(const Image *image) {
  return (image->is_layered ? PTX_GEOMETRY_1D_LAYERED : PTX_GEOMETRY_1D) + image->dimensions - 1;
}

Error *cpu_check_geometry(const Texture *texture, PtxGeometry geometry) {
  static const char *const NAMES[] = {
      "1-D", "2-D", "3-D", "layered 1-D", "layered 2-D", "cubemap", "layered cubemap"};
  PtxGeometry actual = geometry_of(texture->levels);
  if (geometry == actual) return NULL;
  return error_with_code(CUDA_ERROR_LAUNCH_FAILED, "a %s access to a %s %s", NAMES[geometry],
                         NAMES[actual], texture->object.type->name);
}

Error *cpu_access_surface(const Texture *surface, const PtxSurfaceAccess *access, void *bytes) {
  const Image *image = surface->levels;
  TRY(cpu_check_geometry(surface, access->geometry));
  int64_t size = access->size, index[3] = {0};
  for (unsigned axis = 0; axis < image->dimensions; axis++) index[axis] = access->index[axis];
  if (image->is_layered) index[2] = access->layer;
  if (index[0] % size)
    return error_with_code(CUDA_ERROR_MISALIGNED_ADDRESS,
                           "a surface's x counts bytes, and %lld is not a multiple of %lld",
                           (long long)index[0], (long long)size);

  int64_t last[3] = {((int64_t)image->row_pitch / size - 1) * size, (int64_t)image->size[1] - 1,
                     (int64_t)image->size[2] - 1};
  for (unsigned axis = 0; axis < 3; axis++) {
    if (access->boundary == PTX_BOUNDARY_CLAMP) index[axis] = MAX(MIN(index[axis], last[axis]), 0);
    if (index[axis] >= 0 && index[axis] <= last[axis]) continue;
    if (access->boundary == PTX_BOUNDARY_TRAP)
      return error_with_code(CUDA_ERROR_ILLEGAL_ADDRESS,
                             "a surface's %c of %lld is out of range 0..%lld", "xyz"[axis],
                             (long long)index[axis], (long long)last[axis]);
    if (!access->store) memset(bytes, 0, access->size);
    return NULL;
  }
  char *texel = image->base + (size_t)index[2] * image->slice_pitch +
                (size_t)index[1] * image->row_pitch + index[0];
  memcpy(access->store ? texel : bytes, access->store ? bytes : texel, access->size);
  return NULL;
}

Error *cpu_query_texture(const Texture *texture, const char *property, uint32_t *value) {
  const Image *image = texture->levels;
  const struct {
    const char *name;
    size_t value;
  } answers[] = {
      {"width", image->size[0]},
      {"height", image->size[1]},
      {"depth", image->is_layered ? 1 : image->size[2]},
      {"array_size", image->is_layered ? image->size[2] : 0},
      {"num_mipmap_levels", texture->level_count},
  };
  for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
    *value = (uint32_t)answers[i].value;
    if (!strcmp(property, answers[i].name)) return NULL;
  }
  return error_with_code(CUDA_ERROR_NOT_SUPPORTED, "asking for a %s's %s needs a GPU",
                         texture->object.type->name, property);
}
