/* Describing a device: its attributes, the fields made from them, and the driver's version. */
#include "bind/check.h"
#include "bind/open.h"
#include "bind/runtime/device.h"
#include "bind/table.h"

enum { PCI_BUS_ID_SIZE = 32 };

static const char *const NAMES[] = {
#define ATTRIBUTE(name, number) #name,
#include "bind/runtime/device_attributes.def"
#undef ATTRIBUTE
    NULL};

static const CUdevice_attribute NUMBERS[] = {
#define ATTRIBUTE(name, number) (CUdevice_attribute)(number),
#include "bind/runtime/device_attributes.def"
#undef ATTRIBUTE
};

/* Pushes the value, unless the driver is older than the attribute. */
static bool push_attribute(lua_State *L, Device *device, int position) {
  int value = 0;
  Error *error = device_attribute(device, NUMBERS[position], &value);
  if (error && error->code == CUDA_ERROR_INVALID_VALUE) {
    error_free(error);
    return false;
  }
  check_status(L, error);
  lua_pushinteger(L, value);
  return true;
}

/* device:attribute(name) */
static int attribute(lua_State *L) {
  check_no_more(L, 2);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  int position = check_choice(L, 2, "device attribute", NAMES);
  if (!push_attribute(L, device, position))
    raise_error(L, "this driver is older than the attribute '%s' (CUDA_ERROR_INVALID_VALUE)",
                NAMES[position]);
  return 1;
}

/* device:attributes() */
static int attributes(lua_State *L) {
  check_no_more(L, 1);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  lua_createtable(L, 0, sizeof NUMBERS / sizeof *NUMBERS);
  for (int position = 0; NAMES[position]; position++)
    if (push_attribute(L, device, position)) lua_setfield(L, -2, NAMES[position]);
  return 1;
}

static int64_t read_attribute(lua_State *L, Device *device, CUdevice_attribute number) {
  int value = 0;
  check_status(L, device_attribute(device, number, &value));
  return value;
}

/* The attributes for y and z follow the one for x. */
static void push_extent(lua_State *L, Device *device, CUdevice_attribute x) {
  int64_t sizes[3];
  for (unsigned axis = 0; axis < 3; axis++) sizes[axis] = read_attribute(L, device, x + axis);
  push_integer_list(L, sizes, 3);
}

static void push_max_block(lua_State *L, void *device) {
  push_extent(L, device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
}

static void push_max_grid(lua_State *L, void *device) {
  push_extent(L, device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
}

static void push_pci_bus_id(lua_State *L, void *object) {
  Device *device = object;
  char id[PCI_BUS_ID_SIZE];
  check_status(L, DRIVER_CALL(device->driver, DeviceGetPCIBusId, id, sizeof id, device->handle));
  lua_pushstring(L, id);
}

static void push_context(lua_State *L, void *object) {
  Device *device = object;
  if (!device->context) check_status(L, device_open(device));
  lua_pushinteger(L, (lua_Integer)(uintptr_t)device->context);
}

#define ATTRIBUTE_FIELDS(X)                                                                        \
  X(multiprocessors, MULTIPROCESSOR_COUNT)                                                         \
  X(warp_size, WARP_SIZE)                                                                          \
  X(max_threads_per_block, MAX_THREADS_PER_BLOCK)                                                  \
  X(shared_memory_per_block, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)                                    \
  X(shared_memory_per_multiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)                        \
  X(clock_khz, CLOCK_RATE)                                                                         \
  X(memory_clock_khz, MEMORY_CLOCK_RATE)                                                           \
  X(memory_bus_width, GLOBAL_MEMORY_BUS_WIDTH)

#define DEFINE_FIELD(name, number)                                                                 \
  static void push_##name(lua_State *L, void *device) {                                            \
    lua_pushinteger(L, read_attribute(L, device, CU_DEVICE_ATTRIBUTE_##number));                   \
  }
ATTRIBUTE_FIELDS(DEFINE_FIELD)

#define LIST_FIELD(name, number) {#name, push_##name},
static const Field FIELDS[] = {
    {"max_block", push_max_block},
    {"max_grid", push_max_grid},
    {"pci_bus_id", push_pci_bus_id},
    {"context", push_context},
    ATTRIBUTE_FIELDS(LIST_FIELD){NULL, NULL},
};

static int push_version(lua_State *L, int version) {
  lua_pushinteger(L, version / 1000);
  lua_pushinteger(L, version % 1000 / 10);
  return 2;
}

/* cuda.driver_version() */
static int driver_version(lua_State *L) {
  check_no_more(L, 0);
  const Driver *driver = started_runtime(L)->driver;
  int version = 0;
  check_status(L, DRIVER_CALL(driver, DriverGetVersion, &version));
  return push_version(L, version);
}

/* cuda.toolkit_version() */
static int toolkit_version(lua_State *L) {
  check_no_more(L, 0);
  return push_version(L, CUDA_VERSION);
}

void open_device_attributes(lua_State *L) {
  static const luaL_Reg METHODS[] = {
      {"attribute", attribute}, {"attributes", attributes}, {NULL, NULL}};
  static const luaL_Reg FUNCTIONS[] = {
      {"driver_version", driver_version}, {"toolkit_version", toolkit_version}, {NULL, NULL}};
  add_methods(L, &DEVICE_TYPE, METHODS);
  add_fields(L, &DEVICE_TYPE, FIELDS);
  add_functions(L, MODULE_INDEX, FUNCTIONS);
}
