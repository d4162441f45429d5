/* Fills a table of libpng's functions. The library stays loaded. */
#include "driver/libpng.h"

#include <dlfcn.h>

#define LIBRARY "libpng16.so.16"

Error *libpng_load(Libpng *libpng) {
  void *library = dlopen(LIBRARY, RTLD_NOW);
  if (!library) return error_new("PNG files need libpng 1.6; install it (%s)", dlerror());
#define LOAD(name)                                                                                 \
  if (!(libpng->name = dlsym(library, "png_" #name)))                                              \
    return error_new(LIBRARY " lacks "                                                             \
                             "png_" #name);
  LIBPNG_FUNCTIONS(LOAD)
#undef LOAD
  return NULL;
}
