/* Plans how a kernel steps through the operands of array math: which axes merge, how wide the
 * accesses are, and how threads share the elements. lua/cuda/array/loop.cuh is the device's side,
 * and has the same layouts. */
#pragma once

#include "core/buffer.h"
#include "core/launch.h"

enum { MAX_OPERANDS = 32 };

/* What a kernel is compiled for; all else is in its parameters. It has no padding, as its bytes are
 * a key, which lua/cuda/array/generate.lua unpacks. */
typedef struct Form {
  uint32_t rank;        /* after merging */
  uint32_t kept_rank;   /* the axes of the result, which come before the reduced ones */
  uint32_t packed_axis; /* along which a thread takes `width` elements in one access: a pack */
  uint32_t width;
  uint32_t depth;   /* the packs that a thread loads before it uses any */
  uint32_t packed;  /* bit n: operand n is read in packs; the others are constant along a pack */
  uint32_t is_wide; /* offsets need 64 bits */
} Form;

typedef struct LoopAxis {
  int64_t length;             /* in packs */
  uint32_t multiplier, shift; /* to divide by the length, unless the loop is wide */
} LoopAxis;

typedef struct Space {
  int64_t count; /* of packs */
  int64_t tail;  /* elements after the last pack; only a space of one axis has any */
  LoopAxis axes[MAX_DIMENSIONS];
} Space;

/* A kernel takes only as many axes and strides as its form has. */
typedef struct Operand {
  uint64_t word; /* an address, or a scalar's bytes */
  int64_t strides[MAX_DIMENSIONS + 1];
} Operand;

typedef struct Loop {
  Form form;
  Space kept, reduced;
  Operand operands[MAX_OPERANDS];
} Loop;

/* The operands as views. The first is the result. A view with no allocation is no memory but a
 * value, whose bytes stand in its address. */
typedef struct Operands {
  int count;
  bool are_costly; /* so much is done with each element that a thread should take one at a time */
  Buffer views[MAX_OPERANDS];
} Operands;

/* The shape that all the views stretch to. The error names two that disagree. */
MUST_CHECK Error *broadcast_shapes(const Buffer *views, int count, Shape *shape);

/* Stretches the view's axes and adds new ones; false if it cannot have the shape. The derived
 * fields stay those of the elements that are really there. */
bool buffer_broadcast(Buffer *view, const Shape *shape);

/* The views have one shape, which is not empty, and are left merged. Sets the launch's size. */
void loop_plan_map(Loop *loop, Operands *operands, Launch *launch);

/* The steps of a plan, in order. */

/* Merges the axes of views that have one shape, in the memory order of the one at `lead`, and
 * appends them to the loop. */
void loop_add_axes(Loop *loop, Space *space, Operands *operands, int lead);

/* Packs the last axis of `space` if the operands from `first` on allow it. */
void loop_pack(Loop *loop, Space *space, const Operands *operands, int first, uint32_t most);

/* `size` counts the elements of the whole loop. */
void loop_finish(Loop *loop, const Operands *operands, int64_t size);

/* Below so many elements a launch takes longer than the work, so one plain kernel serves every
 * layout of a rank, and less is compiled. */
enum { LEAST_TUNED_SIZE = 1 << 15 };

static inline int64_t ceiling_divide(int64_t a, int64_t b) { return (a + b - 1) / b; }
