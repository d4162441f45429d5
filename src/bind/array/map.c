/* Elementwise array math: cuda.map, x:assign, and the operators and methods that
 * lua/cuda/array/operations.lua defines. */
#include "bind/array/routine.h"

#include "bind/buffer/element.h"
#include "bind/embedded.h"
#include "bind/open.h"
#include "bind/runtime/current.h"
#include "core/transfer/copy.h"

#include <string.h>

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

/* x:astype(dtype) */
static int astype(lua_State *L) {
  check_no_more(L, 2);
  check_buffer(L, 1);
  Dtype dtype = check_dtype(L, 2);
  lua_pushliteral(L, "astype");
  Task task = {
      .function = lua_gettop(L), .outcome = DTYPES[dtype].name, .outcome_code = 1 + (int)dtype};
  return map_to_new(L, task, 1, 1);
}

enum { NAME_UPVALUE = 1, ROW_UPVALUE, FAMILY_UPVALUE };

/* Lua passes the operand of a unary operator twice. */
static int apply_operator(lua_State *L) {
  const Row *row = lua_touserdata(L, lua_upvalueindex(ROW_UPVALUE));
  lua_settop(L, row->arity);
  Task task = {.function = lua_upvalueindex(NAME_UPVALUE),
               .family = lua_upvalueindex(FAMILY_UPVALUE),
               .row = row};
  return map_to_new(L, task, 1, row->arity);
}

static int apply_function(lua_State *L) {
  check_no_more(L, ((const Row *)lua_touserdata(L, lua_upvalueindex(ROW_UPVALUE)))->arity);
  return apply_operator(L);
}

/* Lua would turn a buffer of results into `true`. */
static int refuse_ordering(lua_State *L) {
  raise_error(L, "cannot compare a buffer with <, <=, > or >=; use :lt, :le, :gt or :ge");
}

/* native.add_operation(name, arity, place, constant...), from a row of operations.lua */
static int add_operation(lua_State *L) {
  enum { NAME = 1, ARITY, PLACE };
  const char *name = check_text(L, NAME), *place = to_text(L, PLACE) ?: name;
  if (strcmp(place, "none") == 0) return 0;
  Row row = {.arity = (int)lua_tointeger(L, ARITY)};
  for (int index = PLACE + 1; index <= lua_gettop(L) && row.constant_count < MAX_CONSTANTS; index++)
    row.constants[row.constant_count++] = lua_tonumber(L, index);
  push_embedded_module(L, "cuda");
  lua_pushvalue(L, NAME);
  *(Row *)lua_newuserdatauv(L, sizeof row, 0) = row;
  lua_newtable(L);
  lua_pushcclosure(L, place[0] == '_' ? apply_operator : apply_function, FAMILY_UPVALUE);
  if (strcmp(place, "cuda") == 0)
    lua_setfield(L, -2, name);
  else
    set_method(L, BUFFER_TYPE.class_name, place);
  return 0;
}

void open_map(lua_State *L) {
  static const luaL_Reg METHODS[] = {{"assign", assign},
                                     {"astype", astype},
                                     {"__lt", refuse_ordering},
                                     {"__le", refuse_ordering},
                                     {NULL, NULL}};
  add_methods(L, &BUFFER_TYPE, METHODS);
  add_functions(L, MODULE_INDEX, (const luaL_Reg[]){{"map", map}, {NULL, NULL}});
  add_functions(L, NATIVE_INDEX,
                (const luaL_Reg[]){{"add_operation", add_operation}, {NULL, NULL}});
}
