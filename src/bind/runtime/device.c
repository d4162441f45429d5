/* cuda.Device: finding devices, and their identity and memory. */
#include "bind/runtime/device.h"

#include "bind/check.h"
#include "bind/open.h"
#include "bind/runtime/callback.h"
#include "bind/runtime/current.h"
#include "bind/runtime/recipes.h"
#include "bind/runtime/stream.h"
#include "bind/table.h"

#include <stdio.h>
#include <strings.h>

enum { NAME_SIZE = 256, UUID_SIZE = 41 };

void push_device(lua_State *L, Device *device) {
  push_shared_handle(L, &DEVICE_TYPE, NULL, device);
}

static Device *device_by_ordinal(lua_State *L, lua_Integer ordinal) {
  Runtime *runtime = started_runtime(L);
  if (ordinal < 0 || ordinal >= runtime->device_count)
    raise_error(L, "there is no device %lld; the ordinals here are 0..%d", ordinal,
                runtime->device_count - 1);
  return &runtime->devices[ordinal];
}

Device *check_device(lua_State *L, int index) {
  lua_Integer ordinal = 0;
  if (to_integer(L, index, &ordinal)) return device_by_ordinal(L, ordinal);
  return check_handle(L, index, &DEVICE_TYPE);
}

Device *option_device(lua_State *L, int index, Device *otherwise) {
  lua_Integer ordinal = 0;
  if (!push_option(L, index, "device")) return otherwise;
  bool is_ordinal = to_integer(L, -1, &ordinal);
  lua_pop(L, 1);
  return is_ordinal ? device_by_ordinal(L, ordinal)
                    : option_handle(L, index, "device", &DEVICE_TYPE);
}

/* As nvidia-smi writes it. */
static void get_uuid(lua_State *L, const Device *device, char text[static UUID_SIZE]) {
  CUuuid uuid;
  check_status(L, DRIVER_CALL(device->driver, DeviceGetUuid, &uuid, device->handle));
  int used = snprintf(text, UUID_SIZE, "GPU");
  for (int i = 0; i < (int)sizeof uuid.bytes; i++) {
    bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    used += snprintf(text + used, (size_t)(UUID_SIZE - used), "%s%02x", starts_group ? "-" : "",
                     (unsigned char)uuid.bytes[i]);
  }
}

static lua_Integer total_memory(lua_State *L, const Device *device) {
  size_t bytes = 0;
  check_status(L, DRIVER_CALL(device->driver, DeviceTotalMem, &bytes, device->handle));
  return (lua_Integer)bytes;
}

static lua_Number capability(lua_State *L, Device *device) {
  int major = 0, minor = 0;
  check_status(L, device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
  check_status(L, device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
  return (10 * major + minor) / 10.0;
}

static Device *device_by_text(lua_State *L, const char *text) {
  Runtime *runtime = started_runtime(L);
  CUdevice handle = 0;
  bool is_bus_id = runtime->driver->DeviceGetByPCIBusId(&handle, text) == CUDA_SUCCESS;
  for (Device *device = runtime->devices; device < runtime->devices + runtime->device_count;
       device++) {
    char uuid[UUID_SIZE];
    get_uuid(L, device, uuid);
    if (is_bus_id ? device->handle == handle
                  : !strcasecmp(text, uuid) || !strcasecmp(text, uuid + sizeof "GPU"))
      return device;
  }
  raise_error(L, "no device has the PCI bus id or UUID '%s'", text);
}

static Device *device_by_needs(lua_State *L, int index) {
  check_options(L, index, (const char *const[]){"min_memory", "min_capability", NULL});
  lua_Number memory = option_number(L, index, "min_memory", 0);
  lua_Number least = option_number(L, index, "min_capability", 0);
  Runtime *runtime = started_runtime(L);
  for (Device *device = runtime->devices; device < runtime->devices + runtime->device_count;
       device++)
    if ((lua_Number)total_memory(L, device) >= memory && capability(L, device) >= least)
      return device;
  raise_error(L, "no device has at least %.0f bytes of memory and compute capability %.1f", memory,
              least);
}

/* cuda.device([which]) */
static int find_device(lua_State *L) {
  check_no_more(L, 1);
  push_device(L, lua_isnoneornil(L, 1)           ? current_device(L)
                 : lua_istable(L, 1)             ? device_by_needs(L, 1)
                 : lua_type(L, 1) == LUA_TSTRING ? device_by_text(L, check_text(L, 1))
                                                 : check_device(L, 1));
  return 1;
}

/* cuda.devices() */
static int list_devices(lua_State *L) {
  check_no_more(L, 0);
  Runtime *runtime = started_runtime(L);
  lua_createtable(L, runtime->device_count, 0);
  for (int i = 0; i < runtime->device_count; i++) {
    push_device(L, &runtime->devices[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

/* cuda.synchronize() */
static int synchronize_current(lua_State *L) {
  check_no_more(L, 0);
  wait_for_device(L, current_device(L));
  return 0;
}

/* device:synchronize() */
static int synchronize(lua_State *L) {
  check_no_more(L, 1);
  wait_for_device(L, check_handle(L, 1, &DEVICE_TYPE));
  return 0;
}

/* device:trim() */
static int trim(lua_State *L) {
  check_no_more(L, 1);
  flush_recipes(L);
  check_status(L, device_trim(check_handle(L, 1, &DEVICE_TYPE)));
  check_deferred(L);
  return 0;
}

/* device:memory_info() */
static int memory_info(lua_State *L) {
  flush_recipes(L);
  check_no_more(L, 1);
  MemoryInfo info;
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  resources_sweep(device);
  check_status(L, device_memory_info(device, &info));
  lua_createtable(L, 0, 5);
  set_integer_field(L, "free", (lua_Integer)info.free);
  set_integer_field(L, "total", (lua_Integer)info.total);
  set_integer_field(L, "used", (lua_Integer)info.used);
  set_integer_field(L, "reserved", (lua_Integer)info.reserved);
  set_integer_field(L, "pinned", (lua_Integer)device->runtime->pinned.held);
  return 1;
}

static void push_ordinal(lua_State *L, void *object) {
  lua_pushinteger(L, ((Device *)object)->ordinal);
}

static void push_name(lua_State *L, void *object) {
  Device *device = object;
  char name[NAME_SIZE];
  check_status(L, DRIVER_CALL(device->driver, DeviceGetName, name, sizeof name, device->handle));
  lua_pushstring(L, name);
}

static void push_uuid(lua_State *L, void *object) {
  char uuid[UUID_SIZE];
  get_uuid(L, object, uuid);
  lua_pushstring(L, uuid);
}

static void push_total_memory(lua_State *L, void *object) {
  lua_pushinteger(L, total_memory(L, object));
}

static void push_capability(lua_State *L, void *object) {
  lua_pushnumber(L, capability(L, object));
}

static void push_is_cpu(lua_State *L, void *object) {
  lua_pushboolean(L, ((Device *)object)->driver->is_cpu);
}

static void push_main_stream(lua_State *L, void *object) {
  push_standing_stream(L, object, STREAM_MAIN);
}

static void push_upload_stream(lua_State *L, void *object) {
  push_standing_stream(L, object, STREAM_UPLOAD);
}

static void push_download_stream(lua_State *L, void *object) {
  push_standing_stream(L, object, STREAM_DOWNLOAD);
}

static int device_tostring(lua_State *L) {
  Handle *handle = to_handle(L, 1, &DEVICE_TYPE);
  if (handle && !handle->object) {
    lua_pushliteral(L, "cuda.Device (closed)");
    return 1;
  }
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  push_name(L, device);
  lua_pushfstring(L, "cuda.Device %d: %s (%I MiB)", device->ordinal, lua_tostring(L, -1),
                  total_memory(L, device) >> 20);
  return 1;
}

static const luaL_Reg METHODS[] = {
    {"synchronize", synchronize},    {"trim", trim}, {"memory_info", memory_info},
    {"__tostring", device_tostring}, {NULL, NULL},
};

static const Field FIELDS[] = {
    {"ordinal", push_ordinal},
    {"name", push_name},
    {"uuid", push_uuid},
    {"total_memory", push_total_memory},
    {"compute_capability", push_capability},
    {"is_cpu", push_is_cpu},
    {"stream", push_main_stream},
    {"upload_stream", push_upload_stream},
    {"download_stream", push_download_stream},
    {NULL, NULL},
};

const HandleType DEVICE_TYPE = {
    .name = "device", .class_name = "cuda.Device", .methods = METHODS, .fields = FIELDS};

void open_device(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"device", find_device},
                                       {"devices", list_devices},
                                       {"synchronize", synchronize_current},
                                       {NULL, NULL}};
  register_type(L, &DEVICE_TYPE);
  add_functions(L, MODULE_INDEX, FUNCTIONS);
}

void release_resource(void *resource) { resource_release(resource); }

static void push_resource_device(lua_State *L, void *resource) {
  push_device(L, ((Resource *)resource)->device);
}

const Field RESOURCE_FIELDS[] = {{"device", push_resource_device}, {NULL, NULL}};
