/* The texture and surface references that a PTX module or a cubin declares. A launch takes them as
 * they are bound when it is queued. */
#pragma once

#include "core/kernel/module.h"
#include "core/texture/texture.h"

/* Gives the reference the storage and the sampling of a texture on the module's device. */
MUST_CHECK Error *texture_reference_bind(Loaded *module, const char *name, Texture *texture);

/* Not for a surface, which the driver has no way to unbind. */
MUST_CHECK Error *texture_reference_unbind(Loaded *module, const char *name);
