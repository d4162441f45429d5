/* Plans how a kernel steps through the operands of array math: which axes merge, how wide the
 * accesses are, and how threads share the elements. lua/cuda/array/loop.cuh is the device's side,
 * and has the same layouts. */
#pragma once

#include "core/kernel/launch.h"
#include "core/runtime/buffer.h"

enum { MAX_OPERANDS = 32 };

/* What a kernel is compiled for; all else is in its parameters. It has no padding, as its bytes are
 * a key, which lua/cuda/array/generate.lua unpacks. */
typedef struct Form {
  uint32_t rank;        /* after merging */
  uint32_t kept_rank;   /* the axes of the result, which come before the reduced ones */
  uint32_t packed_axis; /* along which a thread takes `width` elements in one access: a pack */
  uint32_t width;
  uint32_t depth;    /* the packs that a thread loads before it uses any */
  uint32_t packed;   /* bit n: operand n is read in packs; the others are constant along a pack */
  uint32_t is_wide;  /* offsets need 64 bits */
  uint32_t is_tiled; /* a block takes a square of the last two axes, and the space counts those */
} Form;

typedef struct LoopAxis {
  int64_t length;             /* in packs */
  uint32_t multiplier, shift; /* to divide by the length, unless the loop is wide */
} LoopAxis;

typedef struct Space {
  int64_t count;         /* of packs */
  int64_t tail;          /* elements after the last pack; only a space of one axis has any */
  int64_t rows, columns; /* the lengths of the axes that are tiled */
  LoopAxis axes[MAX_DIMENSIONS];
} Space;

/* A kernel takes only as many axes and strides as its form has. */
typedef struct Operand {
  uint64_t word; /* an address, or a scalar's bytes */
  int64_t strides[MAX_DIMENSIONS + 1];
} Operand;

/* The first operand is the result, and the arguments follow it. */
typedef struct Loop {
  /* Given. The views are borrowed, and only their layouts are looked at. */
  Shape shape; /* which all the views broadcast to */
  int count, argument_count;
  const Buffer *views[MAX_OPERANDS]; /* NULL for a scalar */
  bool is_costly; /* so much is done with each element that a thread should take one at a time */

  /* Planned, but for the operands' words. */
  Form form;
  Space kept, reduced;
  Operand operands[MAX_OPERANDS];
} Loop;

/* The shape that all the views stretch to; a NULL is a scalar. The error names two that disagree.
 */
MUST_CHECK Error *broadcast_shapes(const Buffer *const *views, int count, Shape *shape);

bool shape_broadcasts_to(const Shape *shape, const Shape *target);

/* The view's stride along an axis of the shape that it is stretched to. */
static inline int64_t broadcast_stride(const Buffer *view, const Shape *shape, int axis) {
  if (!view) return 0;
  axis -= shape->rank - view->shape.rank;
  return axis < 0 || view->shape.lengths[axis] == 1 ? 0 : view->strides[axis];
}

/* For a shape that is not empty. Sets the launch's size. */
void loop_plan_map(Loop *loop, Launch *launch);

/* The steps of a plan, in order. */

/* Appends to the form the axes whose bits are set, in the memory order of the operand at `lead`,
 * merging those that every operand steps through as one. */
void loop_add_axes(Loop *loop, Space *space, uint32_t axes, int lead);

/* Packs the last axis of `space`, if the operands from `first` up to `end` allow it. */
void loop_pack(Loop *loop, Space *space, int first, int end, uint32_t widest);

/* `size` counts the elements of the whole loop. */
void loop_finish(Loop *loop, int64_t size);

/* Below so many elements a launch takes longer than the work, so one plain kernel serves every
 * layout of a rank, and less is compiled. */
enum { LEAST_TUNED_SIZE = 1 << 15 };
