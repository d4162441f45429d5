/* Describes libpng to the loader. */
#include "driver/libpng.h"

#include "driver/library.h"

static const Symbol SYMBOLS[] = {
#define FUNCTION(function) {.name = "png_" #function, .offset = offsetof(Libpng, function)},
#include "driver/libpng.def"
#undef FUNCTION
    {0}};

/* clang-format off */
DEFINE_LIBRARY(LIBPNG, Libpng,
  .name = "libpng",
  .remedy = "install libpng 1.6 (libpng16-16 on Debian and Ubuntu)",
  .editions = {{.soname = "libpng16.so.16"}},
  .symbols = SYMBOLS);
/* clang-format on */

Error *libpng_load(const Libpng **libpng) {
  return library_load(&LIBPNG, (Machine){0}, (const void **)libpng);
}
