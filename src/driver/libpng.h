/* libpng, opened at run time. */
#pragma once

#include "driver/error.h"

#include <png.h>

#define LIBPNG_FUNCTIONS(X)                                                                        \
  X(create_read_struct)                                                                            \
  X(create_write_struct)                                                                           \
  X(create_info_struct) X(destroy_read_struct) X(destroy_write_struct) X(set_read_fn)              \
      X(set_write_fn) X(read_info) X(read_update_info) X(read_row) X(read_end) X(get_IHDR)         \
          X(get_channels) X(set_expand) X(set_swap) X(set_interlace_handling)                      \
              X(set_keep_unknown_chunks) X(set_IHDR) X(write_info) X(write_row) X(write_end)

typedef struct Libpng {
#define DECLARE(name) __typeof__(png_##name) *name;
  LIBPNG_FUNCTIONS(DECLARE)
#undef DECLARE
} Libpng;

MUST_CHECK Error *libpng_load(Libpng *libpng);
