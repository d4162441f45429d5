/* Elementwise array math: cuda.map, x:assign, and the operators and methods that
 * lua/cuda/array/operations.lua defines. */
#include "bind/routine.h"

#include "bind/current.h"
#include "bind/element.h"
#include "bind/open.h"
#include "core/copy.h"

/* The operand that is result `number`, from 0. */
static int result_operand(const ArrayCall *call, int number) {
  return number ? call->loop.argument_count + number : 0;
}

static int result_count(const ArrayCall *call) {
  return call->dtype_count - call->loop.argument_count;
}

static void set_result(ArrayCall *call, int number, const Buffer *result) {
  call->loop.views[result_operand(call, number)] = result;
  call->loop.operands[result_operand(call, number)].word = result->address;
}

static void push_result(lua_State *L, ArrayCall *call, int number) {
  Dtype dtype = call_dtype(call, result_operand(call, number));
  BufferOptions options = {.device = call->device};
  set_result(call, number, push_new_buffer(L, dtype, &call->loop.shape, options));
}

/* The results are on the stack, from `first_result` on. */
static void run_map(lua_State *L, ArrayCall *call, int first_result) {
  Loop *loop = &call->loop;
  if (!loop->views[0]->size) return;
  Launch launch;
  launch_init(&launch, NULL, 0);
  loop->count = call->dtype_count;
  loop_plan_map(loop, &launch);
  const Kernel *kernel = call_find_kernel(L, call, &launch);

  void *parameters[2 + MAX_OPERANDS];
  parameters[0] = &loop->kept;
  call_bind(L, call, &launch, parameters + 1);
  for (int i = 0; i < result_count(call); i++)
    launch_add_use(&launch, buffer_use(check_buffer(L, first_result + i), ACCESS_WRITE));
  run_launch(L, &launch, kernel, parameters);
}

static int map_to_new(lua_State *L, Task task, int first, int last) {
  ArrayCall call;
  call.task = task;
  call_read_arguments(L, &call, first, last, NULL);
  call_find_routine(L, &call);
  int top = lua_gettop(L), count = result_count(&call);
  if (count > 1) luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  for (int i = 0; i < count; i++) push_result(L, &call, i);
  run_map(L, &call, top + 1);
  lua_settop(L, top + count);
  return count;
}

/* cuda.map(fn, ...) */
static int map(lua_State *L) {
  check_function(L, 1);
  return map_to_new(L, (Task){.function = 1}, 2, lua_gettop(L));
}

static void assign_by(lua_State *L, int function, int first, int last) {
  const Buffer *target = check_buffer(L, 1);
  ArrayCall call;
  call.task = (Task){.function = function,
                     .outcome = DTYPES[target->dtype].name,
                     .outcome_code = 1 + (int)target->dtype};
  /* Pinned and managed memory is written from wherever the arguments are. */
  bool is_tied = target->allocation->placement.memory == MEMORY_DEVICE || last < first;
  call_read_arguments(L, &call, first, last, is_tied ? buffer_device(target) : NULL);
  check_target(L, 1, call.device);
  if (!shape_broadcasts_to(&call.loop.shape, &target->shape))
    raise_error(L, "shape %s does not broadcast to the target's, %s",
                shape_text(&call.loop.shape).text, shape_text(&target->shape).text);
  call.loop.shape = target->shape;
  call_find_routine(L, &call);

  if (call_reads(L, &call, target, true)) {
    push_result(L, &call, 0);
    int result = lua_gettop(L);
    run_map(L, &call, result);
    move_into_place(L, 1, result);
  } else {
    set_result(&call, 0, target);
    run_map(L, &call, 1);
  }
}

/* A number is a fill, and a buffer like the target a copy: neither needs a routine. */
static void assign_value(lua_State *L) {
  const Buffer *target = check_target(L, 1, buffer_device(check_buffer(L, 1)));
  const Buffer *source = to_buffer(L, 2);
  Device *device = buffer_device(target);
  if (natural_dtype(L, 2) != DTYPE_COUNT) {
    Element element = check_element(L, 2, target->dtype);
    check_status(L, buffer_fill(stream_for_device(L, device), target, &element));
  } else if (!source) {
    raise_expected(L, 2, "function, buffer, number or boolean");
  } else if (source->dtype == target->dtype && shapes_equal(&source->shape, &target->shape)) {
    RETRYING(
        L, device,
        buffer_copy(stream_for_copy(L, check_buffer(L, 1), check_buffer(L, 2)), target, source));
  } else {
    lua_pushliteral(L, "assign");
    assign_by(L, lua_gettop(L), 2, 2);
  }
}

/* out:assign(fn, ...) and out:assign(value) */
static int assign(lua_State *L) {
  check_buffer(L, 1);
  if (lua_isfunction(L, 2)) {
    assign_by(L, 2, 3, lua_gettop(L));
  } else {
    if (!lua_isnoneornil(L, 3)) raise_expected(L, 2, "function");
    check_no_more(L, 2);
    assign_value(L);
  }
  lua_settop(L, 1);
  return 1;
}

/* x:astype(dtype): each dtype's name is also that of an operation. */
static int astype(lua_State *L) {
  check_no_more(L, 2);
  check_buffer(L, 1);
  check_dtype(L, 2);
  return map_to_new(L, (Task){.function = 2}, 1, 1);
}

enum { NAME_UPVALUE = 1, ARITY_UPVALUE, FAMILY_UPVALUE };

/* Lua passes the operand of a unary operator twice. */
static int apply_operator(lua_State *L) {
  int arity = (int)lua_tointeger(L, lua_upvalueindex(ARITY_UPVALUE));
  lua_settop(L, arity);
  Task task = {.function = lua_upvalueindex(NAME_UPVALUE),
               .family = lua_upvalueindex(FAMILY_UPVALUE)};
  return map_to_new(L, task, 1, arity);
}

/* x:log(2) must not quietly give the natural logarithm. */
static int apply_function(lua_State *L) {
  int arity = (int)lua_tointeger(L, lua_upvalueindex(ARITY_UPVALUE));
  check_no_more(L, arity);
  return apply_operator(L);
}

/* x:clip(least, greatest) */
static int apply_clip(lua_State *L) {
  check_no_more(L, 3);
  lua_settop(L, 3);
  Task task = {.function = lua_upvalueindex(NAME_UPVALUE),
               .family = lua_upvalueindex(FAMILY_UPVALUE),
               .clips = true};
  return map_to_new(L, task, 1, 3);
}

/* Lua would turn a buffer of results into `true`. */
static int refuse_ordering(lua_State *L) {
  raise_error(L, "cannot compare a buffer with <, <=, > or >=; use :lt, :le, :gt or :ge");
}

typedef struct Operator {
  const char *metamethod, *name;
  int arity;
} Operator;

static const Operator OPERATORS[] = {
    {"__add", "add", 2},    {"__sub", "subtract", 2},      {"__mul", "multiply", 2},
    {"__div", "divide", 2}, {"__idiv", "floor_divide", 2}, {"__mod", "modulo", 2},
    {"__pow", "power", 2},  {"__band", "and", 2},          {"__bor", "or", 2},
    {"__bxor", "xor", 2},   {"__shl", "shift_left", 2},    {"__shr", "shift_right", 2},
    {"__unm", "negate", 1}, {"__bnot", "not", 1}};

typedef struct Named {
  const char *name;
  int arity;
} Named;

static const Named METHODS[] = {
    {"abs", 1},   {"sign", 1},  {"floor", 1}, {"ceil", 1},  {"trunc", 1},    {"round", 1},
    {"sqrt", 1},  {"exp", 1},   {"exp2", 1},  {"expm1", 1}, {"log", 1},      {"log2", 1},
    {"log10", 1}, {"log1p", 1}, {"sin", 1},   {"cos", 1},   {"tan", 1},      {"asin", 1},
    {"acos", 1},  {"atan", 1},  {"sinh", 1},  {"cosh", 1},  {"tanh", 1},     {"asinh", 1},
    {"acosh", 1}, {"atanh", 1}, {"isnan", 1}, {"isinf", 1}, {"isfinite", 1}, {"eq", 2},
    {"ne", 2},    {"lt", 2},    {"le", 2},    {"gt", 2},    {"ge", 2},       {NULL, 0}};

static const Named FUNCTIONS[] = {{"minimum", 2}, {"maximum", 2}, {"atan2", 2},
                                  {"hypot", 2},   {"where", 3},   {NULL, 0}};

static void push_operation(lua_State *L, lua_CFunction apply, const char *name, int arity) {
  lua_pushstring(L, name);
  lua_pushinteger(L, arity);
  lua_newtable(L);
  lua_pushcclosure(L, apply, FAMILY_UPVALUE);
}

void open_map(lua_State *L) {
  static const luaL_Reg OTHER_METHODS[] = {{"assign", assign},
                                           {"astype", astype},
                                           {"__lt", refuse_ordering},
                                           {"__le", refuse_ordering},
                                           {NULL, NULL}};
  add_methods(L, &BUFFER_TYPE, OTHER_METHODS);
  add_functions(L, MODULE_INDEX, (const luaL_Reg[]){{"map", map}, {NULL, NULL}});
  for (size_t i = 0; i < sizeof OPERATORS / sizeof *OPERATORS; i++) {
    push_operation(L, apply_operator, OPERATORS[i].name, OPERATORS[i].arity);
    set_method(L, BUFFER_TYPE.class_name, OPERATORS[i].metamethod);
  }
  for (const Named *method = METHODS; method->name; method++) {
    push_operation(L, apply_function, method->name, method->arity);
    set_method(L, BUFFER_TYPE.class_name, method->name);
  }
  push_operation(L, apply_clip, "clip", 3);
  set_method(L, BUFFER_TYPE.class_name, "clip");
  for (const Named *function = FUNCTIONS; function->name; function++) {
    push_operation(L, apply_function, function->name, function->arity);
    lua_setfield(L, MODULE_INDEX, function->name);
  }
}
