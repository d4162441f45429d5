/* cuda.ExternalMemory. Its object is an Allocation. */
#include "bind/interop/pointer.h"
#include "bind/open.h"
#include "bind/runtime/current.h"
#include "bind/runtime/device.h"
#include "core/interop/external.h"

static const HandleType MEMORY_TYPE;

/* cuda.external_memory(descriptor, bytes [, options]) */
static int memory_new(lua_State *L) {
  check_no_more(L, 3);
  int descriptor = (int)check_integer(L, 1, 0, INT32_MAX);
  size_t size = (size_t)check_integer(L, 2, 1, LUA_MAXINTEGER);
  check_options(L, 3, (const char *const[]){"dedicated", "device", NULL});
  bool dedicated = option_boolean(L, 3, "dedicated", false);
  Device *device = option_device(L, 3, NULL) ?: current_device(L);
  Allocation **memory = new_handle(L, &MEMORY_TYPE, device);
  check_status(L, external_memory_import(device, descriptor, size, dedicated, memory));
  return 1;
}

/* memory:buffer(shape, dtype [, options]) */
static int buffer_new(lua_State *L) {
  check_no_more(L, 4);
  check_handle(L, 1, &MEMORY_TYPE);
  check_options(L, 4, (const char *const[]){"offset", "strides", "read_only", NULL});
  size_t offset = (size_t)option_integer(L, 4, "offset", 0, LUA_MAXINTEGER, 0);
  bool read_only = option_boolean(L, 4, "read_only", false);
  Buffer layout = check_layout(L, 2), *buffer = new_foreign_buffer(L, &layout);
  check_status(L,
               external_memory_view(check_handle(L, 1, &MEMORY_TYPE), offset, read_only, buffer));
  open_foreign_buffer(L);
  return 1;
}

static void push_nbytes(lua_State *L, void *memory) {
  Range range = ((Resource *)memory)->range;
  lua_pushinteger(L, (lua_Integer)(range.end - range.begin));
}

static const HandleType MEMORY_TYPE = {
    .name = "external memory",
    .class_name = "cuda.ExternalMemory",
    .release = release_resource,
    .methods = (const luaL_Reg[]){{"buffer", buffer_new}, {NULL, NULL}},
    .fields = (const Field[]){{"nbytes", push_nbytes}, {NULL, NULL}},
};

void open_external_memory(lua_State *L) {
  register_type(L, &MEMORY_TYPE);
  add_fields(L, &MEMORY_TYPE, RESOURCE_FIELDS);
  add_functions(L, MODULE_INDEX, (const luaL_Reg[]){{"external_memory", memory_new}, {NULL, NULL}});
}
