/* Binding references: the driver takes a texture's description one setting at a time. */
#include "core/kernel/texture_references.h"

#include <stdlib.h>
#include <string.h>

struct Binding {
  Binding *next;
  const void *reference;
  Texture *texture;
};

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

static void forget(TextureReferences *references, const void *reference) {
  Binding **link = &references->first;
  while (*link && (*link)->reference != reference) link = &(*link)->next;
  Binding *binding = *link;
  if (!binding) return;
  *link = binding->next;
  references->count--;
  resource_release(&binding->texture->resource);
  free(binding);
}

static Error *bind_texture(CUmodule module, const char *name, Binding *binding) {
  Device *device = binding->texture->resource.device;
  CUtexref reference = NULL;
  TRY(find_texture_reference(device, module, name, &reference));
  binding->reference = reference;
  /* A reference that still has pitched memory takes no format, and with linear memory no modes. */
  TRY(clear_storage(device, reference));
  return set_sampling(reference, binding->texture) ?: set_storage(reference, binding->texture);
}

static Error *bind_surface(CUmodule module, const char *name, Binding *binding) {
  Device *device = binding->texture->resource.device;
  CUsurfref reference = NULL;
  TRY(explain_absence(DEVICE_CALL(device, ModuleGetSurfRef, &reference, module, name), "surface",
                      name));
  binding->reference = reference;
  return DEVICE_CALL(device, SurfRefSetArray, reference, binding->texture->place.res.array.hArray,
                     0);
}

Error *texture_references_bind(TextureReferences *references, CUmodule module, const char *name,
                               Texture *texture) {
  Binding *binding = malloc(sizeof *binding);
  if (!binding) return error_no_memory();
  binding->texture = texture;
  Error *error = (texture_is_surface(texture) ? bind_surface : bind_texture)(module, name, binding);
  if (error) {
    free(binding);
    return error;
  }
  resource_retain(&texture->resource);
  forget(references, binding->reference);
  binding->next = references->first;
  references->first = binding;
  references->count++;
  return NULL;
}

Error *texture_references_unbind(TextureReferences *references, Device *device, CUmodule module,
                                 const char *name) {
  CUtexref reference = NULL;
  TRY(find_texture_reference(device, module, name, &reference));
  TRY(clear_storage(device, reference));
  forget(references, reference);
  return NULL;
}

Use *texture_references_add_uses(const TextureReferences *references, const Use *uses,
                                 size_t *count) {
  Use *all = calloc(*count + TEXTURE_USES * references->count, sizeof *all);
  if (!all) return NULL;
  memcpy(all, uses, *count * sizeof *all);
  for (const Binding *binding = references->first; binding; binding = binding->next) {
    texture_uses(binding->texture, all + *count);
    *count += TEXTURE_USES;
  }
  return all;
}

void texture_references_clear(TextureReferences *references) {
  while (references->first) forget(references, references->first->reference);
}
