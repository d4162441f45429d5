/* One call of array math, from its arguments to its launch. A routine is a function translated for
 * the arguments' types, and has a kernel for each Form that it has met. Both are found here with no
 * Lua run; lua/cuda/array/routines.lua makes those that are missing.
 *
 * The steps up to call_find_kernel can run finalizers. call_bind then checks the buffers again. */
#pragma once

#include "bind/inputs.h"
#include "core/loop.h"

enum { MAX_ARGUMENTS = MAX_OPERANDS - 2 };

typedef enum Purpose { PURPOSE_MAP, PURPOSE_REDUCE } Purpose;

typedef struct ArrayCall {
  Purpose purpose;
  /* On the stack: the function of the elements, or a built-in operation's name; and what becomes of
   * its results: true, the dtype that they are stored as, or a reduction's name or function. */
  int function, outcome;
  int first_argument, argument_count;
  Device *device;
  Shape shape;       /* that the arguments broadcast to */
  Operands operands; /* the result, the arguments, and then any others */

  /* Set by call_find_routine. */
  int routine;        /* on the stack, with the values that its functions capture above it */
  int captured_end;   /* the last of those */
  const char *dtypes; /* one byte for each operand */
  int dtype_count;
  InputValues inputs[2]; /* of the function, and of a reduction's own */
} ArrayCall;

/* Reads the arguments from `first` to `last`. With no `device`, work goes where they are. */
void call_read_arguments(lua_State *L, ArrayCall *call, int first, int last, Device *device);

/* Also converts the Lua values among the arguments, and stretches all to call->shape. */
void call_find_routine(lua_State *L, ArrayCall *call);

static inline Dtype call_dtype(const ArrayCall *call, int operand) {
  return (Dtype)call->dtypes[operand];
}

/* Whether writing `target` could spoil what is yet to be read. With `is_elementwise`, an argument
 * that is the very same view is safe. */
bool call_reads(lua_State *L, const ArrayCall *call, const Buffer *target, bool is_elementwise);

/* Also gives the launch its name, and room for its uses. */
const Kernel *call_find_kernel(lua_State *L, const ArrayCall *call, const Form *form,
                               Launch *launch);

/* Gives the launch its stream and what it reads, and `parameters` the operands. */
void call_bind(lua_State *L, ArrayCall *call, Loop *loop, Launch *launch, void **parameters);

/* The buffer at `index`, which the call's device can write. */
Buffer *check_target(lua_State *L, int index, const Device *device);

/* Copies the buffer at `source` to the one at `target`, closes it, and pushes the target. */
void move_into_place(lua_State *L, int target, int source);
