/* Raw addresses: cuda.wrap, cuda.register and cuda.pointer_attributes. */
#include "bind/interop/pointer.h"

#include "bind/open.h"
#include "bind/runtime/current.h"
#include "bind/runtime/device.h"
#include "bind/table.h"
#include "core/interop/loan.h"
#include "core/interop/pointer.h"

#include <string.h>

static CUdeviceptr check_address(lua_State *L, int index) {
  if (lua_islightuserdata(L, index)) return (uintptr_t)lua_touserdata(L, index);
  if (!lua_isinteger(L, index)) raise_expected(L, index, "integer or light userdata");
  return (CUdeviceptr)lua_tointeger(L, index);
}

Buffer check_layout(lua_State *L, int index) {
  Buffer layout = {0};
  Shape shape, strides;
  check_shape(L, index, 0, &shape);
  check_status(L, buffer_lay_out(&layout, check_dtype(L, index + 1), &shape, 0, &(size_t){0}));
  if (!push_option(L, index + 2, "strides")) return layout;
  /* In the options' place for a moment, so that an error names that argument. */
  lua_pushvalue(L, index + 2);
  lua_copy(L, -2, index + 2);
  check_shape(L, index + 2, LUA_MININTEGER, &strides);
  lua_replace(L, index + 2);
  lua_pop(L, 1);
  if (strides.rank != shape.rank)
    raise_argument(L, index + 2, "strides %s do not suit shape %s", shape_text(&strides).text,
                   shape_text(&shape).text);
  memcpy(layout.strides, strides.lengths, (size_t)shape.rank * sizeof *layout.strides);
  return layout;
}

Buffer *new_foreign_buffer(lua_State *L, const Buffer *layout) {
  Buffer *buffer = new_buffer_handle(L, NULL);
  *buffer = *layout;
  return buffer;
}

void open_foreign_buffer(lua_State *L) {
  open_buffer_handle(L, -1);
  Handle *handle = lua_touserdata(L, -1);
  Buffer *buffer = handle->object;
  handle->device = buffer_device(buffer);
  buffer->allocation->is_pitched = !buffer->contiguous && buffer_is_pitched(buffer);
}

typedef struct Foreign {
  Buffer *buffer;
  Device *device;
  bool read_only;
} Foreign;

/* Reads (address, shape, dtype [, options]) and pushes the closed buffer. */
static Foreign check_foreign(lua_State *L) {
  lua_settop(L, 4);
  CUdeviceptr address = check_address(L, 1);
  check_options(L, 4, (const char *const[]){"strides", "read_only", "device", NULL});
  Buffer layout = check_layout(L, 2);
  layout.address = address;
  Device *device = option_device(L, 4, NULL) ?: current_device(L);
  bool read_only = option_boolean(L, 4, "read_only", false);
  return (Foreign){new_foreign_buffer(L, &layout), device, read_only};
}

/* cuda.wrap(address, shape, dtype [, options]) */
static int wrap(lua_State *L) {
  check_no_more(L, 4);
  Foreign foreign = check_foreign(L);
  check_status(L, loan_wrap(foreign.device, foreign.buffer, foreign.read_only));
  open_foreign_buffer(L);
  return 1;
}

/* cuda.register(address, shape, dtype [, options]) */
static int register_memory(lua_State *L) {
  check_no_more(L, 4);
  Foreign foreign = check_foreign(L);
  Runtime *runtime = foreign.device->runtime;
  Error *error = buffer_register(foreign.device, foreign.buffer, foreign.read_only);
  if (error && error->code == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED && !runtime->recording) {
    /* Perhaps by a buffer that only garbage or queued work still holds. */
    error_free(error);
    lua_gc(L, LUA_GCCOLLECT);
    for (int i = 0; i < runtime->device_count; i++)
      check_status(L, device_synchronize(&runtime->devices[i]));
    error = buffer_register(foreign.device, foreign.buffer, foreign.read_only);
  }
  check_status(L, error);
  open_foreign_buffer(L);
  return 1;
}

/* The driver may refuse to tell those of registered memory, and nothing else tells it apart. */
static void set_host_flags(lua_State *L, Device *device, char *host) {
  unsigned flags = 0;
  Error *error = DEVICE_CALL(device, MemHostGetFlags, &flags, host);
  if (error && error->code == CUDA_ERROR_INVALID_VALUE) {
    error_free(error);
    return;
  }
  check_status(L, error);
  set_boolean_field(L, "portable", flags & CU_MEMHOSTALLOC_PORTABLE);
  set_boolean_field(L, "mapped", flags & CU_MEMHOSTALLOC_DEVICEMAP);
  set_boolean_field(L, "write_combined", flags & CU_MEMHOSTALLOC_WRITECOMBINED);
}

/* cuda.pointer_attributes(address) */
static int pointer_attributes(lua_State *L) {
  check_no_more(L, 1);
  CUdeviceptr address = check_address(L, 1);
  Device *device = current_device(L);
  Pointer pointer;
  check_status(L, pointer_describe(device->runtime, device, address, &pointer));
  lua_newtable(L);
  set_string_field(L, "memory", pointer.known ? MEMORY_NAMES[pointer.memory] : "unregistered");
  if (!pointer.known) return 1;
  if (pointer.device) {
    push_device(L, pointer.device);
    lua_setfield(L, -2, "device");
  }
  if (pointer.address) set_integer_field(L, "device_ptr", (lua_Integer)pointer.address);
  if (pointer.host) set_integer_field(L, "host_ptr", (lua_Integer)(uintptr_t)pointer.host);
  set_integer_field(L, "base", (lua_Integer)(address - pointer.offset));
  set_integer_field(L, "nbytes", (lua_Integer)pointer.size);
  set_boolean_field(L, "pooled", pointer.pool);
  if (pointer.memory == MEMORY_PINNED) set_host_flags(L, device, pointer.host);
  return 1;
}

void open_pointer(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"wrap", wrap},
                                       {"register", register_memory},
                                       {"pointer_attributes", pointer_attributes},
                                       {NULL, NULL}};
  add_functions(L, MODULE_INDEX, FUNCTIONS);
}
