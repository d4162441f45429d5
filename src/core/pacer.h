/* When to collect Lua's garbage for the sake of memory that its collector cannot see. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Pacer {
  size_t held;
  size_t survivors; /* held after the last collection, less what was freed since */
  size_t slack;
} Pacer;

/* Sets the next goal, given the bytes about to be added, the Lua heap and the memory still free. */
void pacer_restart(Pacer *pacer, size_t coming, size_t heap, size_t available);

static inline bool pacer_is_due(const Pacer *pacer, size_t coming) {
  return pacer->held + coming > pacer->survivors + pacer->slack;
}

static inline void pacer_subtract(Pacer *pacer, size_t bytes) {
  pacer->held -= bytes;
  if (pacer->survivors > pacer->held) pacer->survivors = pacer->held;
}

size_t total_host_memory(void);

/* The host memory that pinned buffers could still take. */
size_t available_host_memory(void);
