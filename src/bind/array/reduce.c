/* Reductions: cuda.mapreduce, and x:sum and its family. */
#include "bind/array/routine.h"

#include "bind/buffer/element.h"
#include "bind/open.h"
#include "bind/runtime/current.h"
#include "core/array/reduction.h"
#include "core/transfer/copy.h"
#include "core/transfer/staging.h"
#include "core/transfer/transfer.h"

#include <math.h>

typedef struct Fold {
  const char *name;
  bool takes_init;
  bool searches; /* it gives a position, which is one more operand */
  bool has_empty_value;
  double empty_value;
  bool adds; /* it starts at zero, so negative zeros give a positive one */
} Fold;

/* lua/cuda/array/folds.lua has their arithmetic. */
static const Fold FOLDS[] = {
    {"sum", .takes_init = true, .has_empty_value = true, .adds = true},
    {"prod", .takes_init = true, .has_empty_value = true, .empty_value = 1},
    {"min", .takes_init = true},
    {"max", .takes_init = true},
    {"mean", .has_empty_value = true, .empty_value = NAN},
    {"argmin", .searches = true},
    {"argmax", .searches = true},
    {"any", .takes_init = true, .has_empty_value = true},
    {"all", .takes_init = true, .has_empty_value = true, .empty_value = 1}};
static const Fold USERS_FOLD = {"reduction", .takes_init = true};

enum { FOLD_COUNT = sizeof FOLDS / sizeof *FOLDS, SEARCH_TOTAL_SIZE = 16 };

typedef struct Request {
  ArrayCall call;
  const Fold *fold;
  uint32_t axes; /* bit n: axis n is reduced */
  bool keeps_axes;
  int out, init;            /* on the stack, or 0 */
  Buffer result, positions; /* views for the loop */
} Request;

static void add_axis(lua_State *L, Request *request) {
  lua_Integer axis = 0;
  if (!to_integer(L, -1, &axis)) raise_option(L, "axis", "integer or list of integers");
  uint32_t bit = 1U << resolve_axis(L, axis, &request->call.loop.shape);
  if (request->axes & bit) raise_error(L, "axis %lld is given twice", (long long)axis);
  request->axes |= bit;
  lua_pop(L, 1);
}

static void read_axes(lua_State *L, Request *request, int options) {
  request->axes = 0;
  if (!push_option(L, options, "axis")) {
    request->axes = ~0U;
  } else if (lua_istable(L, -1)) {
    int list = lua_gettop(L);
    lua_Integer length = (lua_Integer)lua_rawlen(L, list);
    if (has_stray_keys(L, list, length)) raise_option(L, "axis", "integer or list of integers");
    for (lua_Integer i = 1; i <= length; i++) {
      lua_rawgeti(L, list, i);
      add_axis(L, request);
    }
  } else {
    add_axis(L, request);
  }
}

static void read_options(lua_State *L, Request *request, int options) {
  read_axes(L, request, options);
  request->keeps_axes = option_boolean(L, options, "keepdims", false);
  request->init = push_option(L, options, "init") ? lua_gettop(L) : 0;
  if (request->init && !request->fold->takes_init)
    raise_error(L, "'%s' takes no 'init'", request->fold->name);
  request->out = push_option(L, options, "out") ? lua_gettop(L) : 0;
  if (!request->out) return;
  /* It has a say in where the work goes, after the arguments. */
  Loop *loop = &request->call.loop;
  loop->views[loop->count] = to_buffer(L, request->out);
  if (!loop->views[loop->count]) raise_option(L, "out", "buffer");
  request->call.device = home_device(L, loop->views + 1, loop->count);
}

/* The result's shape, with the reduced axes left in as ones or left out. */
static Shape result_shape(const Request *request, bool keeps_axes) {
  const Shape *whole = &request->call.loop.shape;
  Shape shape = {0};
  for (int axis = 0; axis < whole->rank; axis++) {
    bool is_reduced = request->axes >> axis & 1;
    if (keeps_axes || !is_reduced)
      shape.lengths[shape.rank++] = is_reduced ? 1 : whole->lengths[axis];
  }
  return shape;
}

static bool reduces_nothing(const Request *request) {
  const Shape *shape = &request->call.loop.shape;
  for (int axis = 0; axis < shape->rank; axis++)
    if (request->axes >> axis & 1 && shape->lengths[axis] == 0) return true;
  return false;
}

/* Offsets that count the elements which are reduced together, in row-major order. */
static void lay_out_positions(const Request *request, Buffer *view) {
  *view = (Buffer){.dtype = DTYPE_INT64, .shape = request->call.loop.shape, .size = 1};
  for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
    if (!(request->axes >> axis & 1)) continue;
    view->strides[axis] = view->size;
    view->size *= view->shape.lengths[axis];
  }
}

/* It may have the reduced axes or lack them, whatever `keepdims` says. */
static const Buffer *check_reduced_out(lua_State *L, const Request *request, Dtype dtype) {
  const Buffer *out = check_buffer(L, request->out);
  bool has_axes = out->shape.rank == request->call.loop.shape.rank;
  Shape shape = result_shape(request, false);
  if (has_axes && shape.rank > 0) shape = result_shape(request, true);
  return check_out(L, request->out, request->call.device, dtype, &shape);
}

static Element check_init(lua_State *L, const Request *request, Dtype dtype) {
  Element element = 0;
  if (request->init && !to_element(L, request->init, dtype, &element))
    raise_error(L, "bad option 'init' (%s)", describe_misfit(L, request->init, dtype));
  return element;
}

static Element empty_result(lua_State *L, const Request *request, Dtype dtype) {
  const Fold *fold = request->fold;
  if (request->init) return check_init(L, request, dtype);
  if (!fold->has_empty_value)
    raise_error(L, "the %s of no elements has no value%s", fold->name,
                fold == &USERS_FOLD ? "; give an 'init'" : "");
  return element_of(dtype, fold->empty_value);
}

static void plan(lua_State *L, Request *request, int result, Reduction *reduction) {
  ArrayCall *call = &request->call;
  Loop *loop = &call->loop;
  loop->views[0] = result ? &request->result : NULL;
  if (result) {
    Shape kept = result_shape(request, true);
    request->result = *check_buffer(L, result);
    buffer_reshape(&request->result, &kept);
  }
  if (request->fold->searches) {
    lay_out_positions(request, &request->positions);
    loop->operands[loop->count].word = 1;
    loop->views[loop->count++] = &request->positions;
  }

  Dtype total = call_dtype(call, call->dtype_count - 1);
  reduction_plan(reduction, loop, request->axes,
                 request->fold->searches ? SEARCH_TOTAL_SIZE : DTYPES[total].size);
  Pass *last = &reduction->passes[reduction->pass_count - 1];
  last->init = check_init(L, request, total);
  last->has_init = request->init || request->fold->adds;
}

/* Queues the work, and returns what it writes: the buffer at `result`, or with 0 one element of
 * pinned memory, which spares a read its copy. */
static Buffer run_reduction(lua_State *L, Request *request, int result) {
  ArrayCall *call = &request->call;
  Reduction reduction;
  Launch launch;
  plan(L, request, result, &reduction);
  launch_init(&launch, NULL, 0);
  const Kernel *kernel = call_find_kernel(L, call, &launch);
  const Buffer *scratch = NULL;
  if (reduction.scratch_size)
    scratch = push_new_buffer(L, DTYPE_UINT8, &(Shape){1, {reduction.scratch_size}},
                              (BufferOptions){.device = call->device});
  int scratch_index = lua_gettop(L);

  void *parameters[5 + MAX_OPERANDS];
  parameters[1] = &call->loop.kept;
  parameters[2] = &call->loop.reduced;
  call_bind(L, call, &launch, parameters + 3);
  Buffer written;
  if (result)
    written = *check_buffer(L, result);
  else
    check_status(L, staging_small(&(Buffer){.dtype = call_dtype(call, 0)}, call->device,
                                  ACCESS_WRITE, &written));
  call->loop.operands[0].word = written.address;
  launch_add_use(&launch, buffer_use(&written, ACCESS_WRITE));
  if (scratch) launch_add_use(&launch, buffer_use(scratch, ACCESS_WRITE));

  Error *error =
      reduction_queue(&reduction, scratch ? scratch->address : 0, &launch, kernel, parameters);
  if (scratch) close_handle(lua_touserdata(L, scratch_index));
  check_status(L, error);
  if (kernel->module->waits) check_deferred(L);
  return written;
}

static void push_value(lua_State *L, Request *request, bool is_empty) {
  Dtype dtype = call_dtype(&request->call, 0);
  check_status(L,
               runtime_refuse_in_recording(request->call.device->runtime,
                                           "give a reduction's value without 'keepdims' or 'out'"));
  Element element = 0;
  if (is_empty) {
    element = empty_result(L, request, dtype);
  } else {
    Buffer staged = run_reduction(L, request, 0);
    check_status(L, transfer_read(&staged, &element));
  }
  check_deferred(L);
  push_element(L, dtype, &element);
}

static void push_buffer(lua_State *L, Request *request, bool is_empty) {
  ArrayCall *call = &request->call;
  Dtype dtype = call_dtype(call, 0);
  Element empty = is_empty ? empty_result(L, request, dtype) : 0;
  const Buffer *out = request->out ? check_reduced_out(L, request, dtype) : NULL;
  int result = request->out;
  if (!out || call_reads(L, call, out, false)) {
    Shape shape = out ? out->shape : result_shape(request, request->keeps_axes);
    push_new_buffer(L, dtype, &shape, (BufferOptions){.device = call->device});
    result = lua_gettop(L);
  }
  const Buffer *buffer = check_buffer(L, result);
  if (is_empty)
    check_status(L, buffer_fill(stream_for_device(L, call->device), buffer, &empty));
  else if (buffer->size)
    run_reduction(L, request, result);
  if (out && result != request->out)
    move_into_place(L, request->out, result);
  else
    lua_pushvalue(L, result);
}

static int reduce(lua_State *L, Request *request, int options, int first, int last) {
  ArrayCall *call = &request->call;
  call->task.purpose = PURPOSE_REDUCE;
  if (!call->task.combine) {
    call->task.outcome = request->fold->name;
    call->task.outcome_code = 1 + (int)(request->fold - FOLDS);
  }
  call_read_arguments(L, call, first, last, NULL);
  /* Nothing as large as the broadcast is allocated, so nothing else would see it overflow. */
  Buffer whole;
  check_status(L, buffer_lay_out(&whole, DTYPE_INT64, &call->loop.shape, 0, &(size_t){0}));
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  read_options(L, request, options);
  call_find_routine(L, call);

  bool is_empty = reduces_nothing(request);
  if (request->out || request->keeps_axes || result_shape(request, false).rank > 0)
    push_buffer(L, request, is_empty);
  else
    push_value(L, request, is_empty);
  return 1;
}

static const Fold *check_fold(lua_State *L, int index) {
  if (lua_isfunction(L, index)) return &USERS_FOLD;
  if (!to_text(L, index))
    raise_argument(L, 2, "a reduction's name or a function expected, got %s",
                   describe_value(L, index));
  const char *names[FOLD_COUNT + 1] = {NULL};
  for (int i = 0; i < FOLD_COUNT; i++) names[i] = FOLDS[i].name;
  return &FOLDS[check_choice(L, index, "reduction", names)];
}

/* Pushes what {op, name = value...} holds: the op, and the options alone. */
static void split_operation(lua_State *L, int index) {
  static const char *const OPTIONS[] = {"axis", "keepdims", "out", "init", NULL};
  lua_rawgeti(L, index, 1);
  lua_createtable(L, 0, 4);
  int options = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    if (lua_isinteger(L, -2) && lua_tointeger(L, -2) == 1) continue;
    lua_pushvalue(L, -2);
    lua_pushvalue(L, -2);
    lua_rawset(L, options);
  }
  check_options(L, options, OPTIONS);
}

/* cuda.mapreduce(fn, op, ...) */
static int mapreduce(lua_State *L) {
  check_function(L, 1);
  if (lua_gettop(L) < 2) lua_settop(L, 2);
  int last = lua_gettop(L);
  if (lua_istable(L, 2)) {
    split_operation(L, 2);
  } else {
    lua_pushvalue(L, 2);
    lua_pushnil(L);
  }
  Request request;
  request.fold = check_fold(L, last + 1);
  request.call.task = (Task){.function = 1, .combine = request.fold == &USERS_FOLD ? last + 1 : 0};
  return reduce(L, &request, last + 2, 3, last);
}

enum { FOLD_UPVALUE = 1, FAMILY_UPVALUE };

/* x:sum([options]), and the others. */
static int reduce_method(lua_State *L) {
  static const char *const OPTIONS[] = {"axis", "keepdims", "out", NULL};
  check_buffer(L, 1);
  if (lua_type(L, 2) == LUA_TNUMBER)
    raise_argument(L, 2, "table of options expected, got a number; write {axis = n}");
  check_no_more(L, 2);
  lua_settop(L, 2);
  check_options(L, 2, OPTIONS);
  lua_pushliteral(L, "identity");
  Request request;
  request.fold = lua_touserdata(L, lua_upvalueindex(FOLD_UPVALUE));
  request.call.task = (Task){.function = 3, .family = lua_upvalueindex(FAMILY_UPVALUE)};
  return reduce(L, &request, 2, 1, 1);
}

void open_reduce(lua_State *L) {
  add_functions(L, MODULE_INDEX, (const luaL_Reg[]){{"mapreduce", mapreduce}, {NULL, NULL}});
  for (const Fold *fold = FOLDS; fold < FOLDS + FOLD_COUNT; fold++) {
    lua_pushlightuserdata(L, (void *)fold);
    lua_newtable(L);
    lua_pushcclosure(L, reduce_method, FAMILY_UPVALUE);
    set_method(L, BUFFER_TYPE.class_name, fold->name);
  }
}
