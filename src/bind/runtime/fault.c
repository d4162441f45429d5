/* Whether a device has faulted, and the names of the driver's errors. */
#include "bind/check.h"
#include "bind/open.h"
#include "bind/runtime/device.h"
#include "bind/table.h"

static CUresult check_code(lua_State *L) { return (CUresult)check_integer(L, 1, 0, INT32_MAX); }

static const char *name_of(const Driver *driver, CUresult code) {
  const char *name = NULL;
  return driver->GetErrorName(code, &name) ? NULL : name;
}

/* cuda.error_name(code) */
static int error_name(lua_State *L) {
  check_no_more(L, 1);
  CUresult code = check_code(L);
  lua_pushstring(L, name_of(started_runtime(L)->driver, code));
  return 1;
}

/* cuda.error_string(code) */
static int error_string(lua_State *L) {
  check_no_more(L, 1);
  CUresult code = check_code(L);
  const char *text = NULL;
  lua_pushstring(L, started_runtime(L)->driver->GetErrorString(code, &text) ? NULL : text);
  return 1;
}

/* Another Lua state's kernel, or the host's, may be the one that ended the context. */
static Error *look_for_fault(Device *device) {
  if (!device->context || device->fault.fatal || device->runtime->recording) return NULL;
  return device_poll(device) ?: DEVICE_CALL(device, MemGetInfo, &(size_t){0}, &(size_t){0});
}

/* device:fault() */
static int fault(lua_State *L) {
  check_no_more(L, 1);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  /* Asking is no way of handling it: the next wait raises, as all do after a fatal fault. */
  Error *found = look_for_fault(device);
  if (device->fault.fatal)
    error_free(found);
  else
    runtime_defer(device->runtime, found);
  const Error *last = device->fault.last;
  if (!last) {
    lua_pushnil(L);
    return 1;
  }
  int code = last->code;
  lua_pushstring(L, last->message);
  lua_createtable(L, 0, 4);
  lua_insert(L, -2);
  lua_setfield(L, -2, "message");
  set_integer_field(L, "code", code);
  set_string_field(L, "name", name_of(device->driver, (CUresult)code));
  set_boolean_field(L, "fatal", device->fault.fatal);
  return 1;
}

void open_fault(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {
      {"error_name", error_name}, {"error_string", error_string}, {NULL, NULL}};
  add_methods(L, &DEVICE_TYPE, (const luaL_Reg[]){{"fault", fault}, {NULL, NULL}});
  add_functions(L, MODULE_INDEX, FUNCTIONS);
}
