/* One call of array math, from its arguments to its launch. A routine is a function translated for
 * the arguments' types, and has a kernel for each Form that it has met. Both are found here with no
 * Lua run; lua/cuda/array/routines.lua makes those that are missing.
 *
 * The steps up to call_find_kernel can run finalizers. call_bind then checks the buffers again. */
#pragma once

#include "bind/kernel/inputs.h"
#include "core/array/loop.h"

enum { MAX_ARGUMENTS = MAX_OPERANDS - 2 };

typedef enum Purpose { PURPOSE_MAP, PURPOSE_REDUCE } Purpose;

enum { MAX_CONSTANTS = 5 };

/* What C needs of a row of lua/cuda/array/operations.lua. */
typedef struct Row {
  int arity, constant_count;
  lua_Number constants[MAX_CONSTANTS];
} Row;

/* What is done with the arguments. The indices are on the stack, and 0 stands for none. */
typedef struct Task {
  Purpose purpose;
  int function; /* of the elements; or the name of a built-in operation */
  int combine;  /* a script's reducing function */
  int family;   /* a table for this function's routines, which spares a search */
  /* The dtype that the results are stored as, or the built-in reduction; or NULL. The code is from
   * 1, and tells the outcomes of one purpose apart. */
  const char *outcome;
  int outcome_code;
  const Row *row; /* of a built-in operation, or NULL */
} Task;

typedef struct Routine Routine;

typedef struct ArrayCall {
  Task task;
  int first_argument;
  Device *device;
  Loop loop;

  /* Set by call_find_routine. */
  Routine *routine;
  int routine_index, captured_end; /* between them on the stack lies what the functions capture */
  const char *dtypes; /* of the first result, the arguments, and the other results or the total */
  int dtype_count;
  InputValues inputs[2]; /* of the function, and of a reduction's own */
} ArrayCall;

/* Reads the arguments from `first` to `last`. With no `device`, work goes where they are. */
void call_read_arguments(lua_State *L, ArrayCall *call, int first, int last, Device *device);

/* Also converts the Lua values among the arguments. */
void call_find_routine(lua_State *L, ArrayCall *call);

static inline Dtype call_dtype(const ArrayCall *call, int operand) {
  return (Dtype)call->dtypes[operand];
}

/* Whether writing `target` could spoil what is yet to be read. With `is_elementwise`, an argument
 * that is the very same view is safe. */
bool call_reads(lua_State *L, const ArrayCall *call, const Buffer *target, bool is_elementwise);

/* For the loop's form. Also gives the launch its name, and room for its uses. */
const Kernel *call_find_kernel(lua_State *L, const ArrayCall *call, Launch *launch);

/* Gives the launch its stream and what it reads, and `parameters` the functions and operands. */
void call_bind(lua_State *L, ArrayCall *call, Launch *launch, void **parameters);

/* Where work on these views goes; a NULL has no say. */
Device *home_device(lua_State *L, const Buffer *const *views, int count);

/* The buffer at `index`, which the call's device can read, or write. */
Buffer *check_operand(lua_State *L, int index, const Device *device);
Buffer *check_target(lua_State *L, int index, const Device *device);

/* A target of that dtype and shape. Any buffer of one element has the shape with no axes. */
const Buffer *check_out(lua_State *L, int index, const Device *device, Dtype dtype,
                        const Shape *shape);

/* A script's axis, which may count from the end, as one from 0. */
int resolve_axis(lua_State *L, lua_Integer axis, const Shape *shape);

/* Copies the buffer at `source` to the one at `target`, closes it, and pushes the target. */
void move_into_place(lua_State *L, int target, int source);
