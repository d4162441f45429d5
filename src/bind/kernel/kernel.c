/* cuda.Kernel: a kernel in CUDA C++, its launches and its attributes. */
#include "bind/kernel/arguments.h"
#include "bind/kernel/lua_kernel.h"
#include "bind/kernel/module.h"
#include "bind/open.h"
#include "bind/runtime/current.h"
#include "bind/runtime/device.h"
#include "bind/table.h"

#include <string.h>

/* In the order of CUfunction_attribute. */
static const char *const ATTRIBUTES[] = {"max_threads_per_block",
                                         "shared_size_bytes",
                                         "const_size_bytes",
                                         "local_size_bytes",
                                         "num_regs",
                                         "ptx_version",
                                         "binary_version",
                                         "cache_mode_ca",
                                         "max_dynamic_shared_size_bytes",
                                         "preferred_shared_memory_carveout",
                                         "cluster_size_must_be_set",
                                         "required_cluster_width",
                                         "required_cluster_height",
                                         "required_cluster_depth",
                                         "non_portable_cluster_size_allowed",
                                         "cluster_scheduling_policy_preference",
                                         NULL};

static Kernel *check_kernel(lua_State *L) { return check_handle(L, 1, &KERNEL_TYPE); }

/* The list of types is on top of the stack. */
static void declare_parameters(lua_State *L, Signature *signature) {
  if (!lua_istable(L, -1)) raise_option(L, "params", "list of types");
  if (lua_rawlen(L, -1) != signature->count)
    raise_error(L, "bad option 'params' (kernel '%s' has %zu parameters, not %zu)", signature->name,
                signature->count, (size_t)lua_rawlen(L, -1));
  for (size_t i = 0; i < signature->count; i++) {
    if (lua_rawgeti(L, -1, (lua_Integer)i + 1) != LUA_TSTRING)
      raise_option(L, "params", "list of types");
    Error *error = parameter_declare(&signature->parameters[i], lua_tostring(L, -1));
    check_status(L, error_prefix(error, "bad option 'params' (item %zu)", i + 1));
    lua_pop(L, 1);
  }
  signature->is_typed = true;
}

void push_kernel(lua_State *L, int module, const char *name, int options) {
  Kernel **kernel = new_handle(L, &KERNEL_TYPE, NULL);
  check_status(L, kernel_create(check_handle(L, module, &MODULE_TYPE), name, kernel));
  if (!push_option(L, options, "params")) return;
  declare_parameters(L, &(*kernel)->signature);
  lua_pop(L, 1);
}

/* cuda.kernel(source [, options]) */
static int kernel_new(lua_State *L) {
  check_no_more(L, 2);
  static const char *const OPTIONS[] = {SOURCE_OPTIONS, "jit", "name", "params", NULL};
  if (lua_isfunction(L, 1)) return new_lua_kernel(L);
  lua_settop(L, 2);
  check_options(L, 2, OPTIONS);
  const char *name = lua_pushstring(L, option_text(L, 2, "name", NULL));
  Source *source = push_source(L, 1, false);
  if (name && strchr(name, '<') && !strchr(name, '\n'))
    check_status(L, strings_add(&source->kernels, "%s", name));
  push_source_module(L, source, 2);
  lua_toclose(L, -1);
  push_kernel(L, lua_gettop(L), name, 2);
  return 1;
}

/* kernel:launch(configuration, ...) */
static int kernel_launch(lua_State *L) {
  int count = lua_gettop(L) - 2;
  Launch launch;
  Arguments arguments;
  const Handle *handle = to_handle(L, 1, &KERNEL_TYPE);
  if (!handle || !handle->object) raise_bad_handle(L, 1, &KERNEL_TYPE);
  const State *state = ((const Kernel *)handle->object)->module->runtime->owner;
  check_launch(L, state, 2, USES_PER_ARGUMENT * (size_t)(count > 0 ? count : 0), &launch);
  const Kernel *kernel = handle->object;
  if (!kernel) raise_bad_handle(L, 1, &KERNEL_TYPE);
  check_arguments(L, 3, count, &kernel->signature, &launch, &arguments);
  run_launch(L, &launch, kernel, arguments.pointers);
  return 0;
}

/* kernel:attribute(name) */
static int kernel_get(lua_State *L) {
  check_no_more(L, 2);
  check_kernel(L);
  int attribute = check_choice(L, 2, "kernel attribute", ATTRIBUTES), value;
  check_status(L, kernel_attribute(check_kernel(L), current_device(L),
                                   (CUfunction_attribute)attribute, &value));
  lua_pushinteger(L, value);
  return 1;
}

/* kernel:set_attribute(name, value) */
static int kernel_set(lua_State *L) {
  check_no_more(L, 3);
  check_kernel(L);
  int attribute = check_choice(L, 2, "kernel attribute", ATTRIBUTES);
  int value = (int)check_integer(L, 3, -1, INT_MAX);
  if (attribute < CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      attribute == CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)
    raise_argument(L, 2, "'%s' cannot be set", ATTRIBUTES[attribute]);
  if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) check_integer(L, 3, -1, 100);
  const Kernel *kernel = check_kernel(L);
  Device *device = current_device(L);
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    check_status(L, kernel_allow_shared(kernel, device, value));
  Error *error = kernel_set_attribute(kernel, device, (CUfunction_attribute)attribute, value);
  check_status(L, error_prefix(error, "cannot set '%s' to %d", ATTRIBUTES[attribute], value));
  return 0;
}

/* kernel:set_cache_config(preference) */
static int kernel_set_cache_config(lua_State *L) {
  check_no_more(L, 2);
  check_kernel(L);
  int preference = check_choice(L, 2, "cache preference", CACHE_PREFERENCES);
  Device *device = current_device(L);
  Function *function;
  check_status(L, kernel_function(check_kernel(L), device, &function));
  check_status(L,
               DEVICE_CALL(device, FuncSetCacheConfig, function->handle, (CUfunc_cache)preference));
  return 0;
}

/* kernel:occupancy([options]) */
static int kernel_get_occupancy(lua_State *L) {
  check_no_more(L, 2);
  static const char *const OPTIONS[] = {"block", "shared", NULL};
  lua_settop(L, 2);
  check_kernel(L);
  check_options(L, 2, OPTIONS);
  int block = (int)option_integer(L, 2, "block", 1, INT_MAX, 0);
  int64_t shared = option_integer(L, 2, "shared", 0, INT_MAX, 0);
  Occupancy occupancy;
  check_status(L, kernel_occupancy(check_kernel(L), current_device(L), block, shared, &occupancy));
  lua_createtable(L, 0, 4);
  set_integer_field(L, "block", occupancy.block);
  set_integer_field(L, "blocks_per_multiprocessor", occupancy.blocks_per_multiprocessor);
  set_integer_field(L, "grid", occupancy.grid);
  set_number_field(L, "fraction", occupancy.fraction);
  return 1;
}

/* kernel:module() */
static int kernel_module(lua_State *L) {
  check_no_more(L, 1);
  Module **module = new_handle(L, &MODULE_TYPE, NULL);
  *module = check_kernel(L)->module;
  module_retain(*module);
  return 1;
}

static int kernel_tostring(lua_State *L) {
  const Handle *handle = to_handle(L, 1, &KERNEL_TYPE);
  if (!handle) raise_bad_handle(L, 1, &KERNEL_TYPE);
  const Kernel *kernel = handle->object;
  lua_pushfstring(L, "cuda.Kernel: %s",
                  kernel ? signature_text(&kernel->signature).text : "closed");
  return 1;
}

static void push_name(lua_State *L, void *object) {
  lua_pushstring(L, ((const Kernel *)object)->signature.name);
}

static void release_kernel(void *object) { kernel_free(object); }

static const luaL_Reg METHODS[] = {
    {"launch", kernel_launch},           {"attribute", kernel_get},
    {"set_attribute", kernel_set},       {"set_cache_config", kernel_set_cache_config},
    {"occupancy", kernel_get_occupancy}, {"module", kernel_module},
    {"__tostring", kernel_tostring},     {NULL, NULL}};

static const Field FIELDS[] = {{"name", push_name}, {NULL, NULL}};

const HandleType KERNEL_TYPE = {.name = "kernel",
                                .class_name = "cuda.Kernel",
                                .release = release_kernel,
                                .methods = METHODS,
                                .fields = FIELDS,
                                .has_quick_methods = true};

void open_kernel(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"kernel", kernel_new}, {NULL, NULL}};
  register_type(L, &KERNEL_TYPE);
  add_functions(L, MODULE_INDEX, FUNCTIONS);
  lua_pushlightuserdata(L, NULL);
  lua_setfield(L, MODULE_INDEX, "null");
}
