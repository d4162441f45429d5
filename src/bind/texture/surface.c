/* cuda.Surface: unfiltered reads and writes of a texture array. */
#include "bind/texture/texture.h"

#include "bind/buffer/buffer.h"
#include "bind/open.h"
#include "bind/runtime/device.h"

/* cuda.surface(array) */
static int surface_new(lua_State *L) {
  check_no_more(L, 1);
  Device *device = ((Resource *)check_handle(L, 1, &TEXTURE_ARRAY_TYPE))->device;
  Texture **surface = new_handle(L, &SURFACE_TYPE, device);
  RETRYING(L, device, surface_over_array(check_handle(L, 1, &TEXTURE_ARRAY_TYPE), surface));
  return 1;
}

const HandleType SURFACE_TYPE = {.name = "surface",
                                 .class_name = "cuda.Surface",
                                 .release = release_resource,
                                 .fields = TEXTURE_FIELDS};

void open_surface(lua_State *L) {
  register_type(L, &SURFACE_TYPE);
  add_fields(L, &SURFACE_TYPE, RESOURCE_FIELDS);
  add_functions(L, MODULE_INDEX, (const luaL_Reg[]){{"surface", surface_new}, {NULL, NULL}});
}
