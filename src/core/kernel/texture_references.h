/* The texture and surface references that a PTX module or a cubin declares. A launch takes them as
 * they are bound when it is queued. */
#pragma once

#include "core/texture/texture.h"

typedef struct Binding Binding;

/* Those of one loaded module that are bound. Each holds its texture. */
typedef struct TextureReferences {
  Binding *first;
  size_t count;
} TextureReferences;

/* Gives the reference the storage and the sampling of a texture on the module's device. */
MUST_CHECK Error *texture_references_bind(TextureReferences *references, CUmodule module,
                                          const char *name, Texture *texture);

/* For a texture reference: the driver has no way to unbind a surface. */
MUST_CHECK Error *texture_references_unbind(TextureReferences *references, Device *device,
                                            CUmodule module, const char *name);

/* A new array of the `*count` uses, followed by the references'. NULL with no memory. */
Use *texture_references_add_uses(const TextureReferences *references, const Use *uses,
                                 size_t *count);

/* For a module that has been unloaded. */
void texture_references_clear(TextureReferences *references);
