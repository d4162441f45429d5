/* The arguments of array math, and the cache of its routines and kernels. */
#include "bind/routine.h"

#include "bind/current.h"
#include "bind/element.h"
#include "bind/module.h"
#include "bind/open.h"
#include "core/copy.h"

#include <string.h>

/* The items of a routine, and of each of its parts: see lua/cuda/array/routines.lua. */
enum { ROUTINE_PARTS = 1, ROUTINE_DTYPES = 3, ROUTINE_IS_COSTLY, ROUTINE_NAME };
enum { PART_INPUTS = 1, PART_SUBJECT, PART_STAND_IN };

/* The types of arguments that are no buffers follow the dtypes. */
enum { TYPE_INTEGER = DTYPE_COUNT, TYPE_NUMBER, TYPE_BOOLEAN };

/* Programs that keep making new functions must not keep all their kernels. */
enum { MAX_ROUTINES = 4096, MAX_IN_LIST = 64 };

/* In the registry: lists of routines by function, outcome and argument types. Item 1 counts them.
 */
static const char ROUTINES_KEY = 0;

static const char *const PURPOSE_NAMES[] = {"map", "reduce"};

static int part_count(const ArrayCall *call) { return call->purpose == PURPOSE_REDUCE ? 2 : 1; }

static void read_argument(lua_State *L, int index, Buffer *view) {
  const Buffer *buffer = to_buffer(L, index);
  if (buffer) {
    *view = *buffer;
    return;
  }
  if (to_handle(L, index, &BUFFER_TYPE)) raise_bad_handle(L, index, &BUFFER_TYPE);
  if (lua_istable(L, index))
    raise_argument(L, index, "buffer or number expected, got a table; use cuda.array");
  *view = (Buffer){.dtype = natural_dtype(L, index), .size = 1};
  if (view->dtype == DTYPE_COUNT) raise_expected(L, index, "buffer, number or boolean");
}

/* Every device can reach pinned and managed memory, so device memory has the first say. */
static Device *home_device(lua_State *L, const Buffer *views, int count) {
  Device *device = NULL;
  for (const Buffer *view = views; view < views + count; view++) {
    if (!view->allocation) continue;
    if (view->allocation->placement.memory == MEMORY_DEVICE) return buffer_device(view);
    if (!device) device = buffer_device(view);
  }
  return device ?: current_device(L);
}

void call_read_arguments(lua_State *L, ArrayCall *call, int first, int last, Device *device) {
  int count = last - first + 1;
  if (count > MAX_ARGUMENTS)
    raise_error(L, "array math takes at most %d arguments, not %d", MAX_ARGUMENTS, count);
  call->first_argument = first;
  call->argument_count = count;
  call->operands.count = 1 + count;
  Buffer *views = call->operands.views + 1;
  for (int i = 0; i < count; i++) read_argument(L, first + i, &views[i]);
  check_status(L, broadcast_shapes(views, count, &call->shape));
  call->device = device ?: home_device(L, views, count);
}

static void push_key(lua_State *L, int index) {
  if (lua_isfunction(L, index))
    push_function_code(L, index);
  else
    lua_pushvalue(L, index);
}

static void push_types(lua_State *L, const ArrayCall *call) {
  char types[MAX_ARGUMENTS];
  for (int i = 0; i < call->argument_count; i++) {
    const Buffer *view = &call->operands.views[1 + i];
    types[i] = (char)(view->allocation               ? (int)view->dtype
                      : view->dtype == DTYPE_INT64   ? TYPE_INTEGER
                      : view->dtype == DTYPE_FLOAT64 ? TYPE_NUMBER
                                                     : TYPE_BOOLEAN);
  }
  lua_pushlstring(L, types, (size_t)call->argument_count);
}

/* Pops a key, and replaces the table below it with its value, which is made if it is missing. */
static void descend(lua_State *L) {
  lua_pushvalue(L, -1);
  if (lua_rawget(L, -3) == LUA_TNIL) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_pushvalue(L, -2);
    lua_pushvalue(L, -2);
    lua_rawset(L, -5);
  }
  lua_replace(L, -3);
  lua_pop(L, 1);
}

/* A part with a stand-in was made for one built-in or C function; any other suits each closure
 * whose upvalues fit. */
static bool part_fits(lua_State *L, ArrayCall *call, int number) {
  int closure = number ? call->outcome : call->function, part = lua_gettop(L) + 1;
  lua_rawgeti(L, call->routine, ROUTINE_PARTS + number);
  lua_rawgeti(L, part, PART_INPUTS);
  if (lua_rawgeti(L, part, PART_SUBJECT) != LUA_TNIL) {
    if (!lua_rawequal(L, -1, closure)) return false;
    lua_rawgeti(L, part, PART_STAND_IN);
    closure = lua_gettop(L);
  }
  return inputs_read(L, part + 1, closure, 0, &call->inputs[number]) == INPUTS_FIT;
}

/* The routine is on top of the stack. */
static bool routine_fits(lua_State *L, ArrayCall *call) {
  call->routine = lua_gettop(L);
  for (int number = 0; number < part_count(call); number++)
    if (!part_fits(L, call, number)) return false;
  call->captured_end = lua_gettop(L);
  return true;
}

static void push_maker(lua_State *L, const char *name) {
  push_embedded_module(L, "cuda.array.routines");
  lua_getfield(L, -1, name);
  lua_remove(L, -2);
}

static void count_routine(lua_State *L) {
  push_registry_table(L, &ROUTINES_KEY, NULL);
  lua_rawgeti(L, -1, 1);
  lua_Integer count = lua_tointeger(L, -1) + 1;
  lua_pushinteger(L, count);
  lua_rawseti(L, -3, 1);
  lua_pop(L, 2);
  if (count < MAX_ROUTINES) return;
  lua_pushnil(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &ROUTINES_KEY);
}

/* The list is on top of the stack. */
static void add_routine(lua_State *L, ArrayCall *call) {
  push_maker(L, PURPOSE_NAMES[call->purpose]);
  lua_pushvalue(L, call->function);
  lua_pushvalue(L, call->outcome);
  push_types(L, call);
  lua_call(L, 3, 1);
  lua_Integer length = (lua_Integer)lua_rawlen(L, -2);
  lua_pushvalue(L, -1);
  lua_rawseti(L, -3, length < MAX_IN_LIST ? length + 1 : length);
  count_routine(L);
  if (!routine_fits(L, call))
    raise_error(L, "a global or a field that the function reads is different each time it is "
                   "read; copy it to a local first");
}

static void push_routine(lua_State *L, ArrayCall *call) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  push_registry_table(L, &ROUTINES_KEY, NULL);
  push_key(L, call->function);
  descend(L);
  push_key(L, call->outcome);
  descend(L);
  push_types(L, call);
  descend(L);
  int list = lua_gettop(L);
  for (lua_Integer i = 1; lua_rawgeti(L, list, i) != LUA_TNIL; i++, lua_settop(L, list))
    if (routine_fits(L, call)) return;
  lua_settop(L, list);
  add_routine(L, call);
}

void call_find_routine(lua_State *L, ArrayCall *call) {
  push_routine(L, call);
  size_t count = 0;
  lua_rawgeti(L, call->routine, ROUTINE_DTYPES);
  call->dtypes = lua_tolstring(L, -1, &count);
  call->dtype_count = (int)count;
  if (count > MAX_OPERANDS)
    raise_error(L, "array math takes at most %d arguments and results together, not %zu",
                MAX_OPERANDS, count);
  lua_rawgeti(L, call->routine, ROUTINE_IS_COSTLY);
  call->operands.are_costly = lua_toboolean(L, -1);
  lua_pop(L, 2);

  for (int i = 1; i <= call->argument_count; i++) {
    Buffer *view = &call->operands.views[i];
    if (!view->allocation)
      view->address = check_element(L, call->first_argument + i - 1, call_dtype(call, i));
    buffer_broadcast(view, &call->shape);
  }
}

static bool is_same_view(const Buffer *view, const Buffer *target) {
  bool is_same =
      view->address == target->address && DTYPES[view->dtype].size == DTYPES[target->dtype].size;
  for (int axis = 0; axis < view->shape.rank; axis++)
    is_same &= view->shape.lengths[axis] == 1 ||
               (view->strides[axis] && view->strides[axis] == target->strides[axis]);
  return is_same;
}

bool call_reads(lua_State *L, const ArrayCall *call, const Buffer *target, bool is_elementwise) {
  for (int i = 1; i <= call->argument_count; i++) {
    const Buffer *view = &call->operands.views[i];
    if (view->allocation && buffers_overlap(view, target) &&
        !(is_elementwise && is_same_view(view, target)))
      return true;
  }
  if (!call->inputs[0].buffer_count && !call->inputs[part_count(call) - 1].buffer_count)
    return false;
  for (int index = call->routine + 1; index <= call->captured_end; index++) {
    const Buffer *captured = to_buffer(L, index);
    if (captured && buffers_overlap(captured, target)) return true;
  }
  return false;
}

const Kernel *call_find_kernel(lua_State *L, const ArrayCall *call, const Form *form,
                               Launch *launch) {
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  size_t uses = MAX_OPERANDS + 2; /* with scratch memory, and the kernel's module */
  for (int i = 0; i < part_count(call); i++) uses += call->inputs[i].buffer_count;
  if (uses > LAUNCH_INLINE_USES) launch->uses = lua_newuserdatauv(L, uses * sizeof(Use), 0);
  lua_rawgeti(L, call->routine, ROUTINE_NAME);
  launch->name = lua_tostring(L, -1);

  lua_pushlstring(L, (const char *)form, sizeof *form);
  if (lua_rawget(L, call->routine) == LUA_TNIL) {
    push_maker(L, "compile");
    lua_pushvalue(L, call->routine);
    lua_pushlstring(L, (const char *)form, sizeof *form);
    lua_call(L, 2, 1);
  }
  return check_handle(L, lua_gettop(L), &KERNEL_TYPE);
}

void call_bind(lua_State *L, ArrayCall *call, Loop *loop, Launch *launch, void **parameters) {
  launch->stream = stream_for_device(L, call->device);
  for (int i = 1; i <= call->argument_count; i++) {
    if (!call->operands.views[i].allocation) continue;
    int index = call->first_argument + i - 1;
    const Buffer *buffer = check_buffer(L, index);
    if (!kernel_can_use(buffer, call->device, ACCESS_READ))
      raise_argument(L, index, "cannot read %s", describe_unusable(L, buffer, call->device));
    launch_add_use(launch, buffer_use(buffer, ACCESS_READ));
  }
  for (int i = 0; i < part_count(call); i++) {
    inputs_bind(L, &call->inputs[i], launch);
    *parameters++ = &call->inputs[i].object;
  }
  for (int i = 0; i < call->operands.count; i++) *parameters++ = &loop->operands[i];
}

Buffer *check_target(lua_State *L, int index, const Device *device) {
  Buffer *buffer = check_buffer(L, index);
  if (!kernel_can_use(buffer, device, ACCESS_WRITE))
    raise_error(L, "cannot write the result to %s", describe_unusable(L, buffer, device));
  return buffer;
}

void move_into_place(lua_State *L, int target, int source) {
  const Buffer *from = check_buffer(L, source);
  Stream *stream = stream_for_device(L, buffer_device(from));
  check_status(L, buffer_copy(stream, check_buffer(L, target), from));
  close_handle(lua_touserdata(L, source));
  lua_pushvalue(L, target);
}
