/* Making textures and surfaces, with the driver's checks. */
#include "cpu/texture.h"

#include "cpu/attribute.h"

static void destroy_texture(void *object) {
  Texture *texture = object;
  for (unsigned i = 0; i < texture->level_count; i++) cpu_release(texture->levels[i].allocation);
}

const ObjectType CPU_TEXTURE = {"texture", NULL, destroy_texture};
const ObjectType CPU_SURFACE = {"surface", NULL, destroy_texture};

bool cpu_reads_floats(const Image *image, const CUDA_TEXTURE_DESC *sampling) {
  if (image->format == CU_AD_FORMAT_FLOAT || image->format == CU_AD_FORMAT_HALF) return true;
  return !(sampling->flags & CU_TRSF_READ_AS_INTEGER) && image->texel_size < 4 * image->channels;
}

static CUresult place_in_memory(Image *image, uintptr_t address) {
  REQUIRE(address % ATTRIBUTE(TEXTURE_ALIGNMENT) == 0, INVALID_VALUE,
          "a texture's memory must be aligned to %zu bytes", ATTRIBUTE(TEXTURE_ALIGNMENT));
  REQUIRE(image->size[0] && image->size[1], INVALID_VALUE, "a texture cannot be empty");
  image->base = cpu_pointer(address);
  size_t extent = (image->size[1] - 1) * image->row_pitch + image->size[0] * image->texel_size;
  return cpu_find_range(image->base, extent, &image->allocation);
}

static CUresult describe_linear(const CUDA_RESOURCE_DESC *resource, Image *image) {
  __auto_type linear = &resource->res.linear;
  *image = (Image){.size = {0, 1, 1}, .dimensions = 1};
  CHECK(cpu_set_format(image, linear->format, linear->numChannels));
  image->size[0] = linear->sizeInBytes / image->texel_size;
  REQUIRE(image->size[0] <= ATTRIBUTE(MAXIMUM_TEXTURE1D_LINEAR_WIDTH), INVALID_VALUE,
          "a linear texture has at most %zu texels", ATTRIBUTE(MAXIMUM_TEXTURE1D_LINEAR_WIDTH));
  return place_in_memory(image, linear->devPtr);
}

static CUresult describe_pitched(const CUDA_RESOURCE_DESC *resource, Image *image) {
  __auto_type pitched = &resource->res.pitch2D;
  size_t pitch = pitched->pitchInBytes;
  *image =
      (Image){.size = {pitched->width, pitched->height, 1}, .dimensions = 2, .row_pitch = pitch};
  CHECK(cpu_set_format(image, pitched->format, pitched->numChannels));
  REQUIRE(pitched->width <= ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
              pitched->height <= ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
              pitch <= ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_PITCH),
          INVALID_VALUE, "the pitched texture is too large");
  REQUIRE(pitch % ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT) == 0 &&
              pitch >= pitched->width * image->texel_size,
          INVALID_VALUE, "a texture's pitch must hold a row, and be a multiple of %zu",
          ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT));
  return place_in_memory(image, pitched->devPtr);
}

static CUresult describe(const CUDA_RESOURCE_DESC *resource, Image *levels, unsigned *count) {
  Array *array;
  Mipmap *mipmap;
  *count = 1;
  switch (resource->resType) {
  case CU_RESOURCE_TYPE_LINEAR: return describe_linear(resource, levels);
  case CU_RESOURCE_TYPE_PITCH2D: return describe_pitched(resource, levels);
  case CU_RESOURCE_TYPE_ARRAY:
    FIND(array, &CPU_ARRAY, resource->res.array.hArray);
    *levels = array->image;
    return CUDA_SUCCESS;
  case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
    FIND(mipmap, &CPU_MIPMAP, resource->res.mipmap.hMipmappedArray);
    *count = mipmap->level_count;
    for (unsigned i = 0; i < *count; i++) levels[i] = mipmap->levels[i]->image;
    return CUDA_SUCCESS;
  }
  return FAIL(INVALID_VALUE, "no such kind of resource");
}

static CUresult open_levels(const ObjectType *type, Context *context, const Image *levels,
                            unsigned count, Texture **result) {
  Texture *texture = cpu_open(type, sizeof *texture + count * sizeof *levels, context);
  REQUIRE_HOST_MEMORY(texture);
  for (; texture->level_count < count; texture->level_count++) {
    texture->levels[texture->level_count] = levels[texture->level_count];
    cpu_retain(levels[texture->level_count].allocation);
  }
  *result = texture;
  return CUDA_SUCCESS;
}

CUresult cpu_open_texture(Context *context, const CUDA_RESOURCE_DESC *resource,
                          const CUDA_TEXTURE_DESC *sampling, Texture **texture) {
  Image levels[MAX_LEVELS] = {0};
  unsigned count;
  CHECK(describe(resource, levels, &count));
  if (sampling->flags & CU_TRSF_SRGB) return NEEDS_GPU("an sRGB texture");
  for (size_t axis = 0; axis < 3; axis++)
    REQUIRE(sampling->addressMode[axis] <= CU_TR_ADDRESS_MODE_BORDER, INVALID_VALUE,
            "no such address mode");
  REQUIRE(sampling->filterMode == CU_TR_FILTER_MODE_POINT || cpu_reads_floats(levels, sampling),
          INVALID_VALUE, "a texture that is read as integers cannot be filtered");
  CHECK(open_levels(&CPU_TEXTURE, context, levels, count, texture));
  (*texture)->resource = resource->resType;
  (*texture)->sampling = *sampling;
  if (count > 1) (*texture)->sampling.flags |= CU_TRSF_NORMALIZED_COORDINATES;
  return CUDA_SUCCESS;
}

CUresult cpu_open_surface(Context *context, CUarray handle, Texture **surface) {
  Array *array;
  FIND(array, &CPU_ARRAY, handle);
  REQUIRE(array->flags & CUDA_ARRAY3D_SURFACE_LDST, INVALID_VALUE,
          "the array was not made for surfaces");
  return open_levels(&CPU_SURFACE, context, &array->image, 1, surface);
}

CUresult cpu_TexObjectCreate(CUtexObject *handle, const CUDA_RESOURCE_DESC *resource,
                             const CUDA_TEXTURE_DESC *sampling,
                             const CUDA_RESOURCE_VIEW_DESC *view) {
  ENTER_CONTEXT(context);
  if (view) return NEEDS_GPU("a resource view");
  Texture *texture;
  CHECK(cpu_open_texture(context, resource, sampling, &texture));
  *handle = (uintptr_t)texture->object.handle;
  return CUDA_SUCCESS;
}

CUresult cpu_TexObjectDestroy(CUtexObject handle) {
  ENTER_TO_RELEASE();
  return cpu_close_handle(&CPU_TEXTURE, cpu_pointer(handle));
}

CUresult cpu_SurfObjectCreate(CUsurfObject *handle, const CUDA_RESOURCE_DESC *resource) {
  ENTER_CONTEXT(context);
  REQUIRE(resource->resType == CU_RESOURCE_TYPE_ARRAY, INVALID_VALUE, "a surface needs an array");
  Texture *surface;
  CHECK(cpu_open_surface(context, resource->res.array.hArray, &surface));
  *handle = (uintptr_t)surface->object.handle;
  return CUDA_SUCCESS;
}

CUresult cpu_SurfObjectDestroy(CUsurfObject handle) {
  ENTER_TO_RELEASE();
  return cpu_close_handle(&CPU_SURFACE, cpu_pointer(handle));
}
