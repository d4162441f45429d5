/* Binding references: the driver takes a texture's description one setting at a time. */
#include "core/texture/texture_references.h"

#include <stdlib.h>

_Static_assert((int)TEXTURE_USES == BINDING_USES, "a binding has the uses of its texture");

static Error *explain_absence(Error *error, const char *kind, const char *name) {
  if (!error || error->code != CUDA_ERROR_NOT_FOUND) return error;
  error_free(error);
  return error_new("the module has no %s reference '%s'", kind, name);
}

static Error *find_texture_reference(Device *device, CUmodule module, const char *name,
                                     CUtexref *reference) {
  return explain_absence(DEVICE_CALL(device, ModuleGetTexRef, reference, module, name), "texture",
                         name);
}

static Error *clear_storage(Device *device, CUtexref reference) {
  size_t offset;
  return DEVICE_CALL(device, TexRefSetAddress, &offset, reference, 0, 0);
}

static Error *set_sampling(CUtexref reference, const Texture *texture) {
  Device *device = texture->resource.device;
  CUDA_TEXTURE_DESC sampling = texture->sampling;
  TRY(DEVICE_CALL(device, TexRefSetFormat, reference, texture->texels.format,
                  texture->texels.channels));
  TRY(DEVICE_CALL(device, TexRefSetFlags, reference, sampling.flags));
  TRY(DEVICE_CALL(device, TexRefSetFilterMode, reference, sampling.filterMode));
  bool has_border = false;
  for (int axis = 0; axis < 3; axis++) {
    TRY(DEVICE_CALL(device, TexRefSetAddressMode, reference, axis, sampling.addressMode[axis]));
    has_border |= sampling.addressMode[axis] == CU_TR_ADDRESS_MODE_BORDER;
  }
  if (has_border) TRY(DEVICE_CALL(device, TexRefSetBorderColor, reference, sampling.borderColor));
  TRY(DEVICE_CALL(device, TexRefSetMipmapFilterMode, reference, sampling.mipmapFilterMode));
  return DEVICE_CALL(device, TexRefSetMipmapLevelClamp, reference, sampling.minMipmapLevelClamp,
                     sampling.maxMipmapLevelClamp);
}

static Error *set_storage(CUtexref reference, const Texture *texture) {
  Device *device = texture->resource.device;
  const CUDA_RESOURCE_DESC *place = &texture->place;
  const Texels *texels = &texture->texels;
  CUDA_ARRAY_DESCRIPTOR layout = {texels->size[0], texels->size[1], texels->format,
                                  (unsigned)texels->channels};
  size_t offset;
  switch (place->resType) {
  case CU_RESOURCE_TYPE_ARRAY:
    return DEVICE_CALL(device, TexRefSetArray, reference, place->res.array.hArray,
                       CU_TRSA_OVERRIDE_FORMAT);
  case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
    return DEVICE_CALL(device, TexRefSetMipmappedArray, reference,
                       place->res.mipmap.hMipmappedArray, CU_TRSA_OVERRIDE_FORMAT);
  case CU_RESOURCE_TYPE_LINEAR:
    return DEVICE_CALL(device, TexRefSetAddress, &offset, reference, place->res.linear.devPtr,
                       place->res.linear.sizeInBytes);
  default:
    return DEVICE_CALL(device, TexRefSetAddress2D, reference, &layout, place->res.pitch2D.devPtr,
                       place->res.pitch2D.pitchInBytes);
  }
}

static Error *bind_texture(CUmodule module, const char *name, const Texture *texture,
                           Binding *binding) {
  Device *device = texture->resource.device;
  CUtexref reference = NULL;
  TRY(find_texture_reference(device, module, name, &reference));
  binding->key = reference;
  /* A reference that still has pitched memory takes no format, and with linear memory no modes. */
  TRY(clear_storage(device, reference));
  return set_sampling(reference, texture) ?: set_storage(reference, texture);
}

static Error *bind_surface(CUmodule module, const char *name, const Texture *texture,
                           Binding *binding) {
  Device *device = texture->resource.device;
  CUsurfref reference = NULL;
  TRY(explain_absence(DEVICE_CALL(device, ModuleGetSurfRef, &reference, module, name), "surface",
                      name));
  binding->key = reference;
  return DEVICE_CALL(device, SurfRefSetArray, reference, texture->place.res.array.hArray, 0);
}

Error *texture_reference_bind(Loaded *module, const char *name, Texture *texture) {
  Binding *binding = malloc(sizeof *binding);
  if (!binding) return error_no_memory();
  texture_uses(texture, binding->uses);
  Error *error = (texture_is_surface(texture) ? bind_surface : bind_texture)(module->handle, name,
                                                                             texture, binding);
  if (error)
    free(binding);
  else
    bindings_add(&module->bindings, binding);
  return error;
}

Error *texture_reference_unbind(Loaded *module, const char *name) {
  Device *device = module->resource.device;
  CUtexref reference = NULL;
  TRY(find_texture_reference(device, module->handle, name, &reference));
  TRY(clear_storage(device, reference));
  bindings_remove(&module->bindings, reference);
  return NULL;
}
