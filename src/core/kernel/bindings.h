/* What is bound to a loaded module, such as a texture to a texture reference. Each of the module's
 * launches uses it, though no argument shows it. */
#pragma once

#include "core/runtime/operation.h"

enum { BINDING_USES = 2 };

typedef struct Binding {
  struct Binding *next;
  const void *key;
  Use uses[BINDING_USES]; /* the resource of the first is held, and holds the other's */
} Binding;

typedef struct Bindings {
  Binding *first;
  size_t count;
} Bindings;

/* Takes a binding from malloc, in place of any with the same key. */
void bindings_add(Bindings *bindings, Binding *binding);
void bindings_remove(Bindings *bindings, const void *key);
void bindings_clear(Bindings *bindings);

/* A new array of the `*count` uses, followed by those of the bindings. NULL with no memory. */
Use *bindings_add_uses(const Bindings *bindings, const Use *uses, size_t *count);
