/* Fills a table of libpng's functions. The library stays loaded. */
#include "driver/libpng.h"

#include <dlfcn.h>

#define LIBRARY "libpng16.so.16"

Error *libpng_load(Libpng *libpng) {
  void *library = dlopen(LIBRARY, RTLD_NOW);
  if (!library) return error_new("PNG files need libpng 1.6; install it (%s)", dlerror());
#define LIBPNG_FUNCTION(name)                                                                      \
  if (!(libpng->name = dlsym(library, "png_" #name)))                                              \
    return error_new(LIBRARY " lacks "                                                             \
                             "png_" #name);
#include "driver/libpng.def"
#undef LIBPNG_FUNCTION
  return NULL;
}
