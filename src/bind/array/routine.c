/* The arguments of array math, and the cache of its routines and kernels. */
#include "bind/array/routine.h"

#include "bind/buffer/element.h"
#include "bind/embedded.h"
#include "bind/kernel/module.h"
#include "bind/runtime/current.h"
#include "core/transfer/copy.h"

#include <string.h>

/* The types of arguments that are no buffers follow the dtypes. */
enum { TYPE_INTEGER = DTYPE_COUNT, TYPE_NUMBER, TYPE_BOOLEAN, TYPE_COUNT };

/* A number's type also has a note for the rule: it lies below or above the dtype that the rule gave
 * it, or is one of the row's constants. */
enum { NOTE_BELOW = 1, NOTE_ABOVE, NOTE_CONSTANT, TYPE_BITS = 5 };

/* All that a routine is made for, beside its functions. */
typedef struct Types {
  unsigned char purpose, outcome, count;
  unsigned char arguments[MAX_ARGUMENTS];
} Types;

/* A userdata. A family holds its routines by the hash of their types, and they hold each other. */
struct Routine {
  Types types;
  bool has_part[2]; /* a built-in function takes nothing from outside, unless it can fail */
  bool is_costly;
  uint32_t natural;          /* bit n: operand n must not be a negative integer */
  const char *name, *dtypes; /* the description keeps them, and the kernel */
  int dtype_count;
  Form form; /* the last that it has met */
  const Handle *kernel;
};

enum { DESCRIPTION = 1, NEXT_ROUTINE };                /* its user values */
enum { PART_INPUTS = 1, PART_SUBJECT, PART_STAND_IN }; /* see lua/cuda/array/routines.lua */

/* Programs that keep making new functions must not keep all their kernels. */
enum { MAX_ROUTINES = 4096, MAX_CHAIN = 64 };

/* In the registry: the families by function. Item 1 counts the routines. */
static const char FAMILIES_KEY = 0;

static const char ROUTINES_MODULE[] = "cuda.array.routines";
static const char *const PURPOSE_NAMES[] = {"map", "reduce"};

static int part_count(const ArrayCall *call) {
  return call->task.purpose == PURPOSE_REDUCE ? 2 : 1;
}

static const Buffer *read_argument(lua_State *L, int index) {
  const Buffer *buffer = to_buffer(L, index);
  if (buffer || natural_dtype(L, index) != DTYPE_COUNT) return buffer;
  if (to_handle(L, index, &BUFFER_TYPE)) raise_bad_handle(L, index, &BUFFER_TYPE);
  if (lua_istable(L, index))
    raise_argument(L, index, "buffer or number expected, got a table; use cuda.array");
  raise_expected(L, index, "buffer, number or boolean");
}

/* Every device can reach pinned and managed memory, so device memory has the first say. */
Device *home_device(lua_State *L, const Buffer *const *views, int count) {
  Device *device = NULL;
  for (int i = 0; i < count; i++) {
    if (!views[i]) continue;
    if (views[i]->allocation->placement.memory == MEMORY_DEVICE) return buffer_device(views[i]);
    if (!device) device = buffer_device(views[i]);
  }
  return device ?: current_device(L);
}

void call_read_arguments(lua_State *L, ArrayCall *call, int first, int last, Device *device) {
  int count = last - first + 1;
  if (count > MAX_ARGUMENTS)
    raise_error(L, "array math takes at most %d arguments, not %d", MAX_ARGUMENTS, count);
  call->first_argument = first;
  call->loop.argument_count = count;
  call->loop.count = 1 + count;
  const Buffer **views = call->loop.views + 1;
  for (int i = 0; i < count; i++) views[i] = read_argument(L, first + i);
  check_status(L, broadcast_shapes(views, count, &call->loop.shape));
  call->device = device ?: home_device(L, views, count);
}

static void read_types(lua_State *L, const ArrayCall *call, Types *types) {
  *types = (Types){(unsigned char)call->task.purpose,
                   (unsigned char)call->task.outcome_code,
                   (unsigned char)call->loop.argument_count,
                   {0}};
  const Row *row = call->task.row;
  for (int i = 0; i < types->count; i++) {
    const Buffer *view = call->loop.views[1 + i];
    int index = call->first_argument + i;
    int type = view                      ? (int)view->dtype
               : lua_isinteger(L, index) ? TYPE_INTEGER
               : lua_isboolean(L, index) ? TYPE_BOOLEAN
                                         : TYPE_NUMBER;
    for (int k = 0; row && !view && i == row->arity - 1 && k < row->constant_count; k++)
      if (row->constants[k] == lua_tonumber(L, index)) type |= (NOTE_CONSTANT + k) << TYPE_BITS;
    types->arguments[i] = (unsigned char)type;
  }
}

static lua_Integer hash_of(const Types *types) {
  uint32_t hash = 2U * types->outcome + types->purpose;
  for (int i = 0; i < types->count; i++) hash = hash * 257 + types->arguments[i] + 1;
  return hash;
}

/* Replaces the table on top with its table for the function or name at `index`. */
static void descend(lua_State *L, int index) {
  if (lua_isfunction(L, index))
    push_function_code(L, index);
  else
    lua_pushvalue(L, index);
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

static int find_family(lua_State *L, const Task *task) {
  if (task->family) return task->family;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  push_registry_table(L, &FAMILIES_KEY, NULL);
  descend(L, task->function);
  if (task->combine) descend(L, task->combine);
  return lua_gettop(L);
}

/* A part with a stand-in was made for one built-in or C function; any other suits each closure
 * whose upvalues fit. */
static bool part_fits(lua_State *L, ArrayCall *call, int number) {
  int closure = number ? call->task.combine : call->task.function;
  lua_getiuservalue(L, call->routine_index, DESCRIPTION);
  lua_rawgeti(L, -1, 1 + number);
  int part = lua_gettop(L);
  lua_rawgeti(L, part, PART_INPUTS);
  if (lua_rawgeti(L, part, PART_SUBJECT) != LUA_TNIL) {
    if (!lua_rawequal(L, -1, closure)) return false;
    lua_rawgeti(L, part, PART_STAND_IN);
    closure = part + 3;
  }
  return inputs_read(L, part + 1, closure, 0, &call->inputs[number]) == INPUTS_FIT;
}

/* The routine is on top of the stack. */
static bool routine_fits(lua_State *L, ArrayCall *call, const Types *types) {
  call->routine = lua_touserdata(L, -1);
  call->captured_end = call->routine_index = lua_gettop(L);
  if (memcmp(&call->routine->types, types, sizeof *types) != 0) return false;
  for (int number = 0; number < 2; number++) {
    call->inputs[number].buffer_count = 0;
    if (!call->routine->has_part[number]) continue;
    if (!part_fits(L, call, number)) return false;
    call->captured_end = lua_gettop(L);
  }
  return true;
}

static void count_routine(lua_State *L) {
  push_registry_table(L, &FAMILIES_KEY, NULL);
  lua_rawgeti(L, -1, 1);
  lua_Integer count = lua_tointeger(L, -1) + 1;
  lua_pushinteger(L, count);
  lua_rawseti(L, -3, 1);
  lua_pop(L, 2);
  if (count < MAX_ROUTINES) return;
  lua_pushnil(L);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &FAMILIES_KEY);
}

static void push_new_routine(lua_State *L, const Task *task, const Types *types) {
  Routine *routine = lua_newuserdatauv(L, sizeof *routine, NEXT_ROUTINE);
  int index = lua_gettop(L), description = index + 1;
  push_embedded_function(L, ROUTINES_MODULE, PURPOSE_NAMES[task->purpose]);
  lua_pushvalue(L, task->function);
  if (task->combine)
    lua_pushvalue(L, task->combine);
  else
    lua_pushstring(L, task->outcome);
  lua_pushlstring(L, (const char *)types->arguments, types->count);
  lua_call(L, 3, 1);

  *routine = (Routine){.types = *types};
  for (int number = 0; number < 2; number++)
    routine->has_part[number] = lua_rawgeti(L, description, 1 + number) != LUA_TNIL;
  lua_getfield(L, description, "natural");
  routine->natural = (uint32_t)lua_tointeger(L, -1);
  lua_getfield(L, description, "name");
  lua_getfield(L, description, "is_costly");
  lua_getfield(L, description, "dtypes");
  routine->name = lua_tostring(L, -3);
  routine->is_costly = lua_toboolean(L, -2);
  routine->dtypes = lua_tostring(L, -1);
  routine->dtype_count = (int)lua_rawlen(L, -1);
  if (routine->dtype_count > MAX_OPERANDS)
    raise_error(L, "array math takes at most %d arguments and results together, not %d",
                MAX_OPERANDS, routine->dtype_count);
  lua_settop(L, description);
  lua_setiuservalue(L, index, DESCRIPTION);
  count_routine(L);
}

static void push_routine(lua_State *L, ArrayCall *call, Types types) {
  lua_Integer hash = hash_of(&types);
  int family = find_family(L, &call->task), passed = 0;
  for (int found = lua_rawgeti(L, family, hash); found != LUA_TNIL; passed++) {
    if (routine_fits(L, call, &types)) return;
    found = lua_getiuservalue(L, call->routine_index, NEXT_ROUTINE);
    lua_replace(L, call->routine_index);
    lua_settop(L, call->routine_index);
  }
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  push_new_routine(L, &call->task, &types);
  if (passed < MAX_CHAIN) {
    lua_rawgeti(L, family, hash);
    lua_setiuservalue(L, -2, NEXT_ROUTINE);
  }
  lua_pushvalue(L, -1);
  lua_rawseti(L, family, hash);
  if (!routine_fits(L, call, &types))
    raise_error(L, "a global or a field that the function reads is different each time it is "
                   "read; copy it to a local first");
}

/* Converts the Lua values. Returns the operand of the first that does not fit, or 0. */
static int convert_scalars(lua_State *L, ArrayCall *call) {
  for (int i = 1; i <= call->loop.argument_count; i++) {
    const Buffer *view = call->loop.views[i];
    uint64_t *word = &call->loop.operands[i].word;
    int index = call->first_argument + i - 1;
    *word = view ? view->address : 0;
    if (view) continue;
    if (call->routine->natural >> i & 1 && lua_tonumber(L, index) < 0) return i;
    if (!to_element(L, index, call_dtype(call, i), word)) return i;
  }
  return 0;
}

void call_find_routine(lua_State *L, ArrayCall *call) {
  Types types;
  read_types(L, call, &types);
  for (;;) {
    push_routine(L, call, types);
    call->dtypes = call->routine->dtypes;
    call->dtype_count = call->routine->dtype_count;
    call->loop.is_costly = call->routine->is_costly;
    int misfit = convert_scalars(L, call), index = call->first_argument + misfit - 1;
    if (!misfit) return;
    unsigned char *type = &types.arguments[misfit - 1];
    int noted = *type >> TYPE_BITS, note = lua_tonumber(L, index) < 0 ? NOTE_BELOW : NOTE_ABOVE;
    if (noted == note)
      raise_argument(L, index, "%s", describe_misfit(L, index, call_dtype(call, misfit)));
    *type = (unsigned char)(*type % (1 << TYPE_BITS) | note << TYPE_BITS);
  }
}

/* A target with a stride of 0 has elements that share their memory. */
static bool is_same_view(const Buffer *view, const Buffer *target) {
  bool is_same =
      view->address == target->address && DTYPES[view->dtype].size == DTYPES[target->dtype].size;
  for (int axis = 0; axis < target->shape.rank; axis++) {
    int64_t stride = broadcast_stride(view, &target->shape, axis);
    is_same &= target->shape.lengths[axis] == 1 || (stride && stride == target->strides[axis]);
  }
  return is_same;
}

bool call_reads(lua_State *L, const ArrayCall *call, const Buffer *target, bool is_elementwise) {
  for (int i = 1; i <= call->loop.argument_count; i++) {
    const Buffer *view = call->loop.views[i];
    if (view && buffers_overlap(view, target) && !(is_elementwise && is_same_view(view, target)))
      return true;
  }
  if (!call->inputs[0].buffer_count && !call->inputs[1].buffer_count) return false;
  for (int index = call->routine_index + 1; index <= call->captured_end; index++) {
    const Buffer *captured = to_buffer(L, index);
    if (captured && buffers_overlap(captured, target)) return true;
  }
  return false;
}

/* While a Lua state closes, a kernel may be finalized before a script's finalizer needs it. */
static const Handle *look_up_kernel(lua_State *L, const ArrayCall *call) {
  const char *form = (const char *)&call->loop.form;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  lua_getiuservalue(L, call->routine_index, DESCRIPTION);
  lua_pushlstring(L, form, sizeof(Form));
  lua_rawget(L, -2);
  const Handle *kernel = to_handle(L, -1, &KERNEL_TYPE);
  if (kernel && kernel->object) return kernel;
  push_embedded_function(L, ROUTINES_MODULE, "compile");
  lua_pushvalue(L, -3);
  lua_pushlstring(L, form, sizeof(Form));
  lua_call(L, 2, 1);
  return lua_touserdata(L, -1);
}

const Kernel *call_find_kernel(lua_State *L, const ArrayCall *call, Launch *launch) {
  enum { OWN_USES = MAX_OPERANDS + 2 }; /* with scratch memory, and the kernel's module */
  size_t uses = OWN_USES + call->inputs[0].buffer_count + call->inputs[1].buffer_count;
  if (uses > LAUNCH_INLINE_USES) launch->uses = lua_newuserdatauv(L, uses * sizeof(Use), 0);
  Routine *routine = call->routine;
  launch->name = routine->name;
  if (memcmp(&routine->form, &call->loop.form, sizeof(Form)) != 0 || !routine->kernel->object) {
    routine->kernel = look_up_kernel(L, call);
    routine->form = call->loop.form;
  }
  return routine->kernel->object;
}

void call_bind(lua_State *L, ArrayCall *call, Launch *launch, void **parameters) {
  launch->stream = stream_for_device(L, call->device);
  for (int i = 1; i <= call->loop.argument_count; i++) {
    const Buffer *view = call->loop.views[i];
    if (!view) continue;
    int index = call->first_argument + i - 1;
    if (!view->allocation || view->allocation->resource.revoked)
      raise_bad_handle(L, index, &BUFFER_TYPE);
    if (!kernel_can_use(view, call->device, ACCESS_READ))
      raise_argument(L, index, "cannot read %s", describe_unusable(L, view, call->device));
    launch_add_use(launch, buffer_use(view, ACCESS_READ));
  }
  for (int i = 0; i < part_count(call); i++) {
    if (call->routine->has_part[i])
      inputs_bind(L, &call->inputs[i], launch);
    else
      call->inputs[i].object.failures = (Failures){0};
    *parameters++ = &call->inputs[i].object;
  }
  for (int i = 0; i < call->loop.count; i++) *parameters++ = &call->loop.operands[i];
}

Buffer *check_operand(lua_State *L, int index, const Device *device) {
  Buffer *buffer = check_buffer(L, index);
  if (!kernel_can_use(buffer, device, ACCESS_READ))
    raise_argument(L, index, "cannot read %s", describe_unusable(L, buffer, device));
  return buffer;
}

Buffer *check_target(lua_State *L, int index, const Device *device) {
  Buffer *buffer = check_buffer(L, index);
  if (!kernel_can_use(buffer, device, ACCESS_WRITE))
    raise_error(L, "cannot write the result to %s", describe_unusable(L, buffer, device));
  return buffer;
}

const Buffer *check_out(lua_State *L, int index, const Device *device, Dtype dtype,
                        const Shape *shape) {
  const Buffer *out = check_target(L, index, device);
  if (shape->rank ? !shapes_equal(&out->shape, shape) : out->size != 1)
    raise_error(L, "bad option 'out' (shape %s expected, got %s)", shape_text(shape).text,
                shape_text(&out->shape).text);
  if (out->dtype != dtype)
    raise_error(L, "bad option 'out' (%s buffer expected, got %s)", DTYPES[dtype].name,
                DTYPES[out->dtype].name);
  return out;
}

int resolve_axis(lua_State *L, lua_Integer axis, const Shape *shape) {
  if (axis == 0 || axis > shape->rank || axis < -shape->rank)
    raise_error(L, "axis %lld is out of range for shape %s; axes count from 1", (long long)axis,
                shape_text(shape).text);
  return (int)(axis > 0 ? axis - 1 : shape->rank + axis);
}

void move_into_place(lua_State *L, int target, int source) {
  const Buffer *from = check_buffer(L, source);
  Stream *stream = stream_for_device(L, buffer_device(from));
  check_status(L, buffer_copy(stream, check_buffer(L, target), from));
  close_handle(lua_touserdata(L, source));
  lua_pushvalue(L, target);
}
