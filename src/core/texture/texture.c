/* Checking that storage and sampling suit each other, and making the driver's objects. */
#include "core/texture/texture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void dispose_texture(Resource *resource) {
  Texture *texture = (Texture *)resource;
  if (texture->handle)
    error_free(texture_is_surface(texture)
                   ? DEVICE_CALL(resource->device, SurfObjectDestroy, texture->handle)
                   : DEVICE_CALL(resource->device, TexObjectDestroy, texture->handle));
  resource_release(texture->storage.resource);
}

static const ResourceType TEXTURE_TYPE = {.name = "texture", .dispose = dispose_texture};
static const ResourceType SURFACE_TYPE = {.name = "surface", .dispose = dispose_texture};

static Error *create(const Texture *plan, Texture **result) {
  Device *device = plan->storage.resource->device;
  Texture *texture = malloc(sizeof *texture);
  if (!texture) return error_no_memory();
  *texture = *plan;
  bool is_surface = texture_is_surface(plan);
  resource_init(&texture->resource, is_surface ? &SURFACE_TYPE : &TEXTURE_TYPE, device);
  resource_retain(texture->storage.resource);
  unsigned long long handle = 0;
  Error *error = is_surface ? DEVICE_CALL(device, SurfObjectCreate, &handle, &plan->place)
                            : DEVICE_CALL(device, TexObjectCreate, &handle, &plan->place,
                                          &plan->sampling, NULL);
  if (error) {
    resource_release(&texture->resource);
    return error;
  }
  texture->handle = handle;
  *result = texture;
  return NULL;
}

static bool has_mode(const Sampling *sampling, int dimensions, CUaddress_mode mode) {
  for (int axis = 0; axis < dimensions; axis++)
    if (sampling->address[axis] == mode) return true;
  return false;
}

static bool reads_integers(const Texels *texels, const Sampling *sampling) {
  return DTYPES[texels->dtype].kind != KIND_FLOAT && !sampling->normalized_values;
}

static Error *check_sampling(const Texels *texels, int level_count, const Sampling *sampling) {
  const DtypeInfo *dtype = &DTYPES[texels->dtype];
  bool can_normalize = dtype->kind != KIND_FLOAT && dtype->size <= 2;
  if (sampling->normalized_values && !can_normalize)
    return error_new("normalized_values is for integers of 8 or 16 bits, not %s", dtype->name);
  if ((sampling->filter || sampling->mipmap_filter) && reads_integers(texels, sampling))
    return error_new("linear filtering gives floats, so a texture of %s needs %s", dtype->name,
                     can_normalize ? "normalized_values = true" : "converting to float32 first");
  if (sampling->mipmap_filter && level_count == 1)
    return error_new("mipmap_filter needs a texture array with several levels");
  if (sampling->normalized_coordinates) return NULL;
  if (level_count > 1) return error_new("a mipmapped texture needs normalized_coordinates = true");
  /* cuda.h would allow only clamping here. The runtime's header allows a border, as GPUs do. */
  if (has_mode(sampling, texels->dimensions, CU_TR_ADDRESS_MODE_WRAP) ||
      has_mode(sampling, texels->dimensions, CU_TR_ADDRESS_MODE_MIRROR))
    return error_new("the address modes 'wrap' and 'mirror' need normalized_coordinates = true");
  return NULL;
}

/* Where a fetch gives integers, the driver takes their bits in place of the floats. */
static Error *encode_border(const Texels *texels, const Sampling *sampling, double value,
                            float *encoded) {
  const DtypeInfo *dtype = &DTYPES[texels->dtype];
  *encoded = (float)value;
  if (value != 0 && !has_mode(sampling, texels->dimensions, CU_TR_ADDRESS_MODE_BORDER))
    return error_new("a border value needs address = \"border\"");
  if (dtype->kind == KIND_FLOAT) return NULL;
  if (sampling->normalized_values) {
    int least = dtype->least ? -1 : 0;
    return value >= least && value <= 1
               ? NULL
               : error_new("a normalized %s border is from %d to 1", dtype->name, least);
  }
  if (value != floor(value) || value < (double)dtype->least || value > (double)dtype->greatest)
    return error_new("the border must be a whole number that fits %s", dtype->name);
  dtype_store_integer(DTYPE_UINT32, encoded, (int64_t)value);
  return NULL;
}

static Error *create_sampled(Texture *plan, int level_count, const Sampling *sampling,
                             Texture **texture) {
  TRY(check_sampling(&plan->texels, level_count, sampling));
  plan->sampling = (CUDA_TEXTURE_DESC){
      .filterMode = sampling->filter,
      .flags = (reads_integers(&plan->texels, sampling) ? CU_TRSF_READ_AS_INTEGER : 0U) |
               (sampling->normalized_coordinates ? CU_TRSF_NORMALIZED_COORDINATES : 0U),
      .mipmapFilterMode = sampling->mipmap_filter,
      .maxMipmapLevelClamp = (float)(level_count - 1)};
  memcpy(plan->sampling.addressMode, sampling->address, sizeof sampling->address);
  for (int i = 0; i < 4; i++)
    TRY(encode_border(&plan->texels, sampling, sampling->border[i],
                      &plan->sampling.borderColor[i]));
  return create(plan, texture);
}

static Texture plan_over_array(TextureArray *array, Access access) {
  return (Texture){.storage = resource_use(&array->resource, access),
                   .texels = array->texels,
                   .place = {CU_RESOURCE_TYPE_ARRAY, .res.array = {array->handle}}};
}

Error *texture_over_array(TextureArray *array, const Sampling *sampling, Texture **texture) {
  Texture plan = plan_over_array(array, ACCESS_READ);
  if (array->mipmap) {
    plan.place.resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY;
    plan.place.res.mipmap.hMipmappedArray = array->mipmap;
  }
  return create_sampled(&plan, array->level_count, sampling, texture);
}

Error *surface_over_array(TextureArray *array, Texture **surface) {
  TRY(texture_array_check_surface(array));
  Texture plan = plan_over_array(array, ACCESS_WRITE);
  plan.storage.range.end = plan.storage.range.begin + texels_bytes(&array->texels);
  return create(&plan, surface);
}

static Error *place_linear(Texture *plan, const Buffer *buffer, const Sampling *sampling) {
  static const CUdevice_attribute LIMITS[3] = {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH};
  const Texels *texels = &plan->texels;
  if (sampling->filter || sampling->normalized_coordinates ||
      !has_mode(sampling, 1, CU_TR_ADDRESS_MODE_CLAMP))
    return error_new("a texture over a 1-D buffer is only indexed, with tex1Dfetch; for filtering, "
                     "address modes or normalized coordinates, copy it to a cuda.texture_array");
  if (!buffer->contiguous)
    return error_new("a texture needs a contiguous buffer; copy this view with :clone()");
  plan->place.resType = CU_RESOURCE_TYPE_LINEAR;
  plan->place.res.linear.devPtr = buffer->address;
  plan->place.res.linear.format = texels->format;
  plan->place.res.linear.numChannels = (unsigned)texels->channels;
  plan->place.res.linear.sizeInBytes = buffer_bytes(buffer);
  return texels_check_limits(texels, buffer_device(buffer), "texture", LIMITS);
}

static Error *place_pitched(Texture *plan, const Buffer *buffer) {
  static const CUdevice_attribute LIMITS[3] = {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH,
                                               CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT};
  const Texels *texels = &plan->texels;
  Device *device = buffer_device(buffer);
  int multiple = 0, most = 0;
  TRY(texels_check_limits(texels, device, "texture", LIMITS));
  TRY(device_attribute(device, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, &multiple));
  TRY(device_attribute(device, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH, &most));
  size_t pitch = texels_pitch(texels, buffer), unit = (size_t)multiple;
  if (texels->size[1] == 1) pitch = (pitch + unit - 1) / unit * unit;
  if (!pitch || pitch % unit || pitch > (size_t)most)
    return error_new("a texture needs contiguous rows that are a multiple of %d bytes apart, and "
                     "at most %d; make the buffer with {pitched = true}, or copy it to a "
                     "cuda.texture_array",
                     multiple, most);
  plan->place.resType = CU_RESOURCE_TYPE_PITCH2D;
  plan->place.res.pitch2D.devPtr = buffer->address;
  plan->place.res.pitch2D.format = texels->format;
  plan->place.res.pitch2D.numChannels = (unsigned)texels->channels;
  plan->place.res.pitch2D.width = texels->size[0];
  plan->place.res.pitch2D.height = texels->size[1];
  plan->place.res.pitch2D.pitchInBytes = pitch;
  return NULL;
}

Error *texture_over_buffer(const Buffer *buffer, const Texels *texels, const Sampling *sampling,
                           Texture **texture) {
  Texture plan = {.storage = buffer_use(buffer, ACCESS_READ), .texels = *texels};
  if (texels->dimensions == 3)
    return error_new("a texture over a buffer has 1 or 2 dimensions; give 'channels' if the last "
                     "axis holds them, or copy the buffer to a cuda.texture_array");
  TRY(texels->dimensions == 1 ? place_linear(&plan, buffer, sampling)
                              : place_pitched(&plan, buffer));
  int alignment = 0;
  TRY(device_attribute(buffer_device(buffer), CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, &alignment));
  if (buffer->address % (unsigned)alignment)
    return error_new("a texture's buffer must start at a multiple of %d bytes; copy this view with "
                     ":clone()",
                     alignment);
  return create_sampled(&plan, 1, sampling, texture);
}
