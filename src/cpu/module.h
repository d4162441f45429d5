/* Loaded programs and their kernels. */
#pragma once

#include "cpu/allocation.h"

typedef struct Module {
  Object object;
  PtxProgram *program;
  size_t part_count;
  Object **parts; /* a function for each kernel, then one object or NULL for each variable */
  size_t function_count;
  SLIST_HEAD(, Reference) references;
} Module;

typedef struct Function {
  Object object;
  Module *module;
  const PtxKernel *kernel;
  int max_dynamic_shared_bytes, shared_carveout;
} Function;

extern const ObjectType CPU_MODULE, CPU_FUNCTION;

/* NULL with no memory. */
Function *cpu_open_function(Module *module, const PtxKernel *kernel);

size_t cpu_max_block_threads(const Function *function);

/* How many such blocks one multiprocessor holds at once. */
size_t cpu_resident_blocks(const Function *function, size_t threads, size_t dynamic_shared_bytes);
