/* libpng, opened at run time. */
#pragma once

#include "driver/error.h"

#include <png.h>

typedef struct Libpng {
#define LIBPNG_FUNCTION(name) __typeof__(png_##name) *name;
#include "driver/libpng.def"
#undef LIBPNG_FUNCTION
} Libpng;

MUST_CHECK Error *libpng_load(Libpng *libpng);
