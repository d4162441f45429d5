/* A module's list of bindings. */
#include "core/kernel/bindings.h"

#include <stdlib.h>
#include <string.h>

void bindings_add(Bindings *bindings, Binding *binding) {
  resource_retain(binding->uses[0].resource);
  bindings_remove(bindings, binding->key);
  binding->next = bindings->first;
  bindings->first = binding;
  bindings->count++;
}

void bindings_remove(Bindings *bindings, const void *key) {
  Binding **link = &bindings->first;
  while (*link && (*link)->key != key) link = &(*link)->next;
  Binding *binding = *link;
  if (!binding) return;
  *link = binding->next;
  bindings->count--;
  resource_release(binding->uses[0].resource);
  free(binding);
}

void bindings_clear(Bindings *bindings) {
  while (bindings->first) bindings_remove(bindings, bindings->first->key);
}

Use *bindings_add_uses(const Bindings *bindings, const Use *uses, size_t *count) {
  Use *all = calloc(*count + BINDING_USES * bindings->count, sizeof *all);
  if (!all) return NULL;
  memcpy(all, uses, *count * sizeof *all);
  for (const Binding *binding = bindings->first; binding; binding = binding->next) {
    memcpy(all + *count, binding->uses, sizeof binding->uses);
    *count += BINDING_USES;
  }
  return all;
}
