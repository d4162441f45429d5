/* One entry point of a module, on whichever device it is needed. */
#pragma once

#include "core/kernel/module.h"

typedef struct Kernel {
  Module *module;      /* held */
  size_t index;        /* among the module's kernels */
  Signature signature; /* a copy, since a script may declare the types itself */
} Kernel;

/* With no name, the module's only kernel. */
MUST_CHECK Error *kernel_create(Module *module, const char *name, Kernel **kernel);

/* The same from a source, which is built for `device` now and for others when they need it:
 *   kernel_compile(device, &(Source){.text = bytes_of(TEXT), .name = "fill.cu"}, NULL, &kernel) */
MUST_CHECK Error *kernel_compile(Device *device, const Source *source, const char *name,
                                 Kernel **kernel);

/* Work that is queued keeps the code loaded. Accepts NULL. */
void kernel_free(Kernel *kernel);

MUST_CHECK Error *kernel_load(const Kernel *kernel, Device *device, Function **function);

MUST_CHECK static inline Error *kernel_function(const Kernel *kernel, Device *device,
                                                Function **function) {
  Loaded *loaded = kernel->module->loaded[device->ordinal];
  if (!loaded || loaded->resource.revoked || !loaded->functions[kernel->index].handle)
    return kernel_load(kernel, device, function);
  *function = &loaded->functions[kernel->index];
  return NULL;
}

MUST_CHECK Error *kernel_attribute(const Kernel *kernel, Device *device,
                                   CUfunction_attribute attribute, int *value);
MUST_CHECK Error *kernel_set_attribute(const Kernel *kernel, Device *device,
                                       CUfunction_attribute attribute, int value);

/* Lets launches have so much dynamic shared memory, or names the limit that forbids it. */
MUST_CHECK Error *kernel_allow_shared(const Kernel *kernel, Device *device, int64_t bytes);

typedef struct Occupancy {
  int block; /* in threads */
  int blocks_per_multiprocessor;
  int grid;        /* the blocks that the device holds at once */
  double fraction; /* of a multiprocessor's threads */
} Occupancy;

/* A `block` of 0 asks for the size that keeps the most threads resident. */
MUST_CHECK Error *kernel_occupancy(const Kernel *kernel, Device *device, int block, int64_t shared,
                                   Occupancy *occupancy);
