/* Binding a module's texture and surface references by name. */
#include "core/texture/texture_references.h"
#include "bind/kernel/module.h"
#include "bind/open.h"
#include "bind/runtime/current.h"
#include "bind/texture/texture.h"

static Loaded *check_loaded(lua_State *L, Device *device) {
  Loaded *loaded = NULL;
  check_status(L, module_load(check_handle(L, 1, &MODULE_TYPE), device, &loaded));
  return loaded;
}

/* module:bind(name, texture_or_surface) */
static int module_bind(lua_State *L) {
  check_no_more(L, 3);
  check_handle(L, 1, &MODULE_TYPE);
  const char *name = check_text(L, 2);
  Texture *texture = to_texture(L, 3);
  if (!texture) raise_expected(L, 3, "texture or surface");
  Loaded *loaded = check_loaded(L, texture->resource.device);
  check_status(L, texture_reference_bind(loaded, name, texture));
  return 0;
}

/* module:unbind(name) */
static int module_unbind(lua_State *L) {
  check_no_more(L, 2);
  Loaded *loaded = check_loaded(L, current_device(L));
  check_status(L, texture_reference_unbind(loaded, check_text(L, 2)));
  return 0;
}

void open_texture_references(lua_State *L) {
  add_methods(L, &MODULE_TYPE,
              (const luaL_Reg[]){{"bind", module_bind}, {"unbind", module_unbind}, {NULL, NULL}});
}
