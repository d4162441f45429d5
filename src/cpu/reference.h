/* A module's texture and surface references. The variable that a kernel reads holds the
 * reference's handle, and each launch takes along what that was bound to when it was queued. */
#pragma once

#include "cpu/module.h"
#include "cpu/texture.h"

typedef struct Reference Reference;

/* A list. */
typedef struct Binding {
  Counted counted;
  struct Binding *next;
  const void *reference;
  Texture *texture;
} Binding;

CUresult cpu_open_reference(Module *module, const PtxVariable *variable, Reference **result);

bool cpu_has_bindings(const Module *module);

/* Adds to `*bindings`, which the caller releases whatever the result. */
CUresult cpu_take_bindings(const Module *module, Binding **bindings);
