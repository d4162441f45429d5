/* Fetches and checks the inputs that lua/cuda/compiler/inputs.lua has listed. */
#include "bind/inputs.h"

#include "bind/open.h"

#include <stdlib.h>
#include <string.h>

typedef enum From { FROM_ARGUMENT, FROM_UPVALUE, FROM_FIELD } From;
static const char *const FROM_NAMES[] = {"argument", "upvalue", "field", NULL};

typedef enum Expect {
  EXPECT_INTEGER,
  EXPECT_NUMBER,
  EXPECT_BOOL,
  EXPECT_BUFFER,
  EXPECT_TABLE,
  EXPECT_CODE,
  EXPECT_SAME
} Expect;
static const char *const EXPECT_NAMES[] = {"integer", "number", "bool", "buffer",
                                           "table",   "code",   "same", NULL};

typedef struct Step {
  From from;
  Expect expect;
  int parent;   /* a step, from 1, or 0 for the function */
  int position; /* of an argument or an upvalue */
  Dtype dtype;
  int rank;
  bool small, dense;
  Access access;
} Step;

typedef struct Assumption {
  int left, right; /* words, from 1; 0 stands for zero */
  int64_t slack;
} Assumption;

/* Its user value is a table of the steps' Lua values; see `slot`. */
struct Inputs {
  int step_count, assumption_count;
  bool can_fail;
  Step *steps;
  Assumption assumptions[]; /* and then the steps */
};

enum { SLOT_KEY, SLOT_VALUE, SLOT_NAME, SLOT_COUNT };
static const char *const SLOT_FIELDS[] = {"key", "value", "name"};

static lua_Integer slot(int step, int which) { return (lua_Integer)step * SLOT_COUNT + which + 1; }

static const char CODES = 0; /* its address is the key of a weak table, from closures to code */

/* The buffer opens at the first piece, since lua_dump wants the function on top until then. */
static int add_piece(lua_State *L, const void *piece, size_t size, void *data) {
  luaL_Buffer *code = data;
  if (!code->L) luaL_buffinit(L, code);
  luaL_addlstring(code, piece, size);
  return 0;
}

void push_function_code(lua_State *L, int index) {
  index = lua_absindex(L, index);
  if (lua_iscfunction(L, index)) {
    lua_pushvalue(L, index);
    return;
  }
  push_registry_table(L, &CODES, "k");
  lua_pushvalue(L, index);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    luaL_Buffer code;
    code.L = NULL;
    lua_copy(L, index, -1);
    lua_dump(L, add_piece, &code, false);
    luaL_pushresult(&code);
    lua_rawset(L, -3);
    lua_pushvalue(L, index);
    lua_rawget(L, -2);
  }
  lua_remove(L, -2);
}

static bool is_small(const Buffer *buffer) {
  bool small = buffer->range.end - buffer->range.begin <
               (uint64_t)SMALL_SIZE_LIMIT * DTYPES[buffer->dtype].size;
  for (int axis = 0; axis < buffer->shape.rank; axis++) {
    int64_t length = buffer->shape.lengths[axis], stride = llabs(buffer->strides[axis]);
    small = small && length < SMALL_SIZE_LIMIT && stride < SMALL_SIZE_LIMIT &&
            (length - 1) * stride < SMALL_SIZE_LIMIT;
  }
  return small;
}

static bool is_dense(const Buffer *buffer) {
  int last = buffer->shape.rank - 1;
  return last < 0 || buffer->strides[last] == 1 || buffer->shape.lengths[last] <= 1;
}

static void fetch(lua_State *L, const Step *step, int number, int table, int function,
                  int first_argument) {
  int parent = step->parent ? table + step->parent : function;
  if (step->from == FROM_ARGUMENT) {
    lua_pushvalue(L, first_argument + step->position - 1);
  } else if (step->from == FROM_FIELD) {
    lua_rawgeti(L, table, slot(number, SLOT_KEY));
    lua_gettable(L, parent);
  } else if (!lua_getupvalue(L, parent, step->position)) {
    lua_pushnil(L);
  }
}

static int64_t float_bits(lua_State *L, int index) {
  lua_Number number = lua_tonumber(L, index);
  int64_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

static bool is_float(lua_State *L, int index) {
  return lua_type(L, index) == LUA_TNUMBER && !lua_isinteger(L, index);
}

/* Pops two values. Unlike ==, this tells 1 from 1.0, and takes a NaN for itself. */
static bool pop_same(lua_State *L) {
  bool same = is_float(L, -1) || is_float(L, -2)
                  ? is_float(L, -1) && is_float(L, -2) && float_bits(L, -1) == float_bits(L, -2)
                  : lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return same;
}

static bool read_buffer(const Buffer *buffer, const Step *step, int64_t **word) {
  if (!buffer || buffer->dtype != step->dtype || buffer->shape.rank != step->rank ||
      is_small(buffer) != step->small || is_dense(buffer) != step->dense)
    return false;
  *(*word)++ = (int64_t)buffer->address;
  for (int axis = 0; axis < step->rank; axis++) *(*word)++ = buffer->shape.lengths[axis];
  for (int axis = 0; axis < step->rank; axis++) *(*word)++ = buffer->strides[axis];
  return true;
}

/* Checks the value on top of the stack, and writes its words. */
static bool read_value(lua_State *L, const Step *step, int number, int table, int64_t **word) {
  switch (step->expect) {
  case EXPECT_INTEGER: *(*word)++ = lua_tointeger(L, -1); return lua_isinteger(L, -1);
  case EXPECT_NUMBER: *(*word)++ = float_bits(L, -1); return is_float(L, -1);
  case EXPECT_BOOL: *(*word)++ = lua_toboolean(L, -1); return lua_isboolean(L, -1);
  case EXPECT_BUFFER: return read_buffer(to_buffer(L, -1), step, word);
  case EXPECT_TABLE: return lua_istable(L, -1);
  case EXPECT_CODE:
    if (!lua_isfunction(L, -1)) return false;
    push_function_code(L, -1);
    break;
  case EXPECT_SAME: lua_pushvalue(L, -1); break;
  }
  lua_rawgeti(L, table, slot(number, SLOT_VALUE));
  return pop_same(L);
}

static bool assumptions_hold(const Inputs *inputs, const int64_t *words) {
  for (int i = 0; i < inputs->assumption_count; i++) {
    Assumption assumed = inputs->assumptions[i];
    int64_t left = assumed.left ? words[assumed.left - 1] : 0;
    int64_t right = assumed.right ? words[assumed.right - 1] : 0, excess;
    if (__builtin_sub_overflow(left, right, &excess) || excess > assumed.slack) return false;
  }
  return true;
}

InputsFit inputs_read(lua_State *L, int index, int function, int first_argument,
                      InputValues *values) {
  const Inputs *inputs = values->inputs = lua_touserdata(L, index);
  if (!lua_checkstack(L, inputs->step_count + LUA_MINSTACK)) raise_status(L, error_no_memory());
  lua_getiuservalue(L, index, 1);
  int table = values->table = lua_gettop(L);
  int64_t *word = values->object.words;
  values->buffer_count = 0;

  InputsFit fit = INPUTS_FIT;
  for (int number = 0; fit == INPUTS_FIT && number < inputs->step_count; number++) {
    const Step *step = &inputs->steps[number];
    fetch(L, step, number, table, function, first_argument);
    if (!read_value(L, step, number, table, &word)) fit = INPUTS_DIFFER;
    values->buffer_count += step->expect == EXPECT_BUFFER;
  }
  if (fit == INPUTS_FIT && !assumptions_hold(inputs, values->object.words))
    fit = INPUTS_SIZES_DIFFER;
  if (fit != INPUTS_FIT) lua_settop(L, table - 1);
  values->size = (size_t)((char *)word - (char *)&values->object);
  return fit;
}

static _Noreturn void refuse_buffer(lua_State *L, const InputValues *values, int number,
                                    const Device *device) {
  int index = values->table + 1 + number;
  const Buffer *buffer = to_buffer(L, index);
  const char *what = buffer ? describe_unusable(L, buffer, device) : describe_value(L, index);
  lua_rawgeti(L, values->table, slot(number, SLOT_NAME));
  raise_error(L, "the kernel cannot %s '%s', which is %s",
              values->inputs->steps[number].access == ACCESS_WRITE ? "write" : "read",
              lua_tostring(L, -1), what);
}

void inputs_bind(lua_State *L, InputValues *values, Launch *launch) {
  const Inputs *inputs = values->inputs;
  Device *device = launch->stream->device;
  for (int number = 0; number < inputs->step_count; number++) {
    const Step *step = &inputs->steps[number];
    if (step->expect != EXPECT_BUFFER) continue;
    const Buffer *buffer = to_buffer(L, values->table + 1 + number);
    if (!buffer || !kernel_can_use(buffer, device, step->access))
      refuse_buffer(L, values, number, device);
    launch_add_use(launch, buffer_use(buffer, step->access));
  }

  values->object.failures = (Failures){0};
  if (!inputs->can_fail) return;
  lua_Debug frame;
  bool found = find_script_frame(L, &frame);
  check_status(L, failures_arm(device, found ? frame.short_src : NULL,
                               found ? frame.currentline : 0, &values->object.failures));
  int rank = launch->size.rank > launch->block.rank ? launch->size.rank : launch->block.rank;
  values->object.failures.origin.rank = (uint8_t)rank;
}

/* These read a field of the table on top of the stack. */

static lua_Integer integer_field(lua_State *L, const char *name) {
  lua_getfield(L, -1, name);
  lua_Integer value = lua_isboolean(L, -1) ? lua_toboolean(L, -1) : lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

static int choice_field(lua_State *L, const char *name, const char *const names[]) {
  lua_getfield(L, -1, name);
  int choice = check_choice(L, lua_gettop(L), name, names);
  lua_pop(L, 1);
  return choice;
}

static Step read_step(lua_State *L) {
  Step step = {.from = (From)choice_field(L, "from", FROM_NAMES),
               .expect = (Expect)choice_field(L, "expect", EXPECT_NAMES),
               .parent = (int)integer_field(L, "parent"),
               .position = (int)integer_field(L, "key"),
               .rank = (int)integer_field(L, "rank"),
               .small = integer_field(L, "small"),
               .dense = integer_field(L, "dense"),
               .access = integer_field(L, "written") ? ACCESS_WRITE : ACCESS_READ};
  lua_getfield(L, -1, "dtype");
  step.dtype = optional_dtype(L, lua_gettop(L), DTYPE_BOOL);
  lua_pop(L, 1);
  return step;
}

/* native.inputs(translation) */
static int inputs_new(lua_State *L) {
  enum { STEPS = 2, ASSUMPTIONS, RESULT, TABLE };
  lua_settop(L, 1);
  bool can_fail = integer_field(L, "can_fail");
  lua_getfield(L, 1, "inputs");
  lua_getfield(L, 1, "assumptions");
  size_t steps = lua_rawlen(L, STEPS), assumptions = lua_rawlen(L, ASSUMPTIONS);
  Inputs *inputs = lua_newuserdatauv(
      L, sizeof *inputs + assumptions * sizeof(Assumption) + steps * sizeof(Step), 1);
  *inputs = (Inputs){(int)steps, (int)assumptions, can_fail,
                     (Step *)(void *)(inputs->assumptions + assumptions)};
  lua_createtable(L, inputs->step_count * SLOT_COUNT, 0);

  for (int number = 0; number < inputs->step_count; number++) {
    lua_rawgeti(L, STEPS, number + 1);
    inputs->steps[number] = read_step(L);
    for (int which = 0; which < SLOT_COUNT; which++) {
      lua_getfield(L, -1, SLOT_FIELDS[which]);
      lua_rawseti(L, TABLE, slot(number, which));
    }
    lua_pop(L, 1);
  }
  for (int i = 0; i < inputs->assumption_count; i++) {
    lua_rawgeti(L, ASSUMPTIONS, i + 1);
    inputs->assumptions[i] = (Assumption){
        (int)integer_field(L, "left"), (int)integer_field(L, "right"), integer_field(L, "slack")};
    lua_pop(L, 1);
  }
  lua_setiuservalue(L, RESULT, 1);
  return 1;
}

/* native.buffer_layout(value) gives what a translation depends on, or nil and what the value is. */
static int buffer_layout(lua_State *L) {
  const Buffer *found = to_buffer(L, 1);
  if (!found) {
    describe_value(L, 1);
    lua_pushnil(L);
    lua_insert(L, -2);
    return 2;
  }
  Buffer buffer = *found;
  lua_createtable(L, 0, 4);
  lua_pushstring(L, DTYPES[buffer.dtype].name);
  lua_setfield(L, -2, "dtype");
  push_integer_list(L, buffer.shape.lengths, buffer.shape.rank);
  lua_setfield(L, -2, "shape");
  lua_pushboolean(L, is_small(&buffer));
  lua_setfield(L, -2, "small");
  lua_pushboolean(L, is_dense(&buffer));
  lua_setfield(L, -2, "dense");
  return 1;
}

void open_inputs(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {
      {"inputs", inputs_new}, {"buffer_layout", buffer_layout}, {NULL, NULL}};
  add_functions(L, NATIVE_INDEX, FUNCTIONS);
}
