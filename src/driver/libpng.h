/* libpng, opened at run time. */
#pragma once

#include "driver/error.h"

#include <png.h>

typedef struct Libpng {
#define FUNCTION(name) __typeof__(png_##name) *name;
#include "driver/libpng.def"
#undef FUNCTION
} Libpng;

MUST_CHECK Error *libpng_load(const Libpng **libpng);
