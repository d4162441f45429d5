/* What the texture and surface instructions do. None of this needs the lock. */
#pragma once

#include "cpu/texture.h"

MUST_CHECK Error *cpu_fetch(const Texture *texture, const PtxFetch *fetch, uint32_t texel[4]);
MUST_CHECK Error *cpu_access_surface(const Texture *surface, const PtxSurfaceAccess *access,
                                     void *bytes);
MUST_CHECK Error *cpu_query_texture(const Texture *texture, const char *property, uint32_t *value);

/* A GPU does something arbitrary when an instruction is for another kind of image. */
MUST_CHECK Error *cpu_check_geometry(const Texture *texture, PtxGeometry geometry);
