/* Plans and queues a reduction; lua/cuda/array/reduce.cuh is the device's side.
 *
 * In a pass, each block folds a span of the items of one or more outputs. If an output takes
 * several blocks, they leave partial results, which are the items of the next pass. No thread folds
 * more than a few items in a row, so a sum is as accurate as a pairwise one. The order depends on
 * the operands' layout alone, not on timing nor on the device. */
#pragma once

#include "core/array/loop.h"

/* A pass divides the items by at least 2^4, unless it is the last. */
enum { MAX_PASSES = 16 };

typedef struct Pass {
  CUdeviceptr source, target; /* partial results; 0 stands for the operands, and for the result */
  int64_t items, span;        /* for each output: in all, and in one block */
  int64_t parts;              /* the blocks of one output */
  int64_t length;             /* the elements of one output */
  uint64_t init, has_init;    /* a value that joins each result once */
  int64_t lanes, slots;       /* a block has `lanes` threads for each of `slots` outputs */
} Pass;

typedef struct Reduction {
  bool runs_across; /* neighbouring threads have neighbouring outputs, not neighbouring items */
  int64_t outputs;  /* in packs */
  int pass_count;
  Pass passes[MAX_PASSES];
  int64_t scratch_size; /* in bytes, for the partial results */
} Reduction;

/* For a loop whose shape is not empty. Bit n of `axes` says that axis n is reduced. `total_size` is
 * the most bytes that one partial result takes. */
void reduction_plan(Reduction *reduction, Loop *loop, uint32_t axes, size_t total_size);

/* `parameters[0]` is set to each pass in turn. */
MUST_CHECK Error *reduction_queue(Reduction *reduction, CUdeviceptr scratch, Launch *launch,
                                  const Kernel *kernel, void **parameters);
