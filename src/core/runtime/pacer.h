/* When to collect Lua's garbage for the sake of memory that its collector cannot see. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From one time that garbage was freed to the next. Times are in nanoseconds. */
typedef struct Round {
  uint64_t start, collecting;
  size_t waits;         /* of the script */
  size_t steps, cycles; /* of the collector, while its work is spread out */
  size_t paid_bytes;    /* the allocations that those steps were for */
} Round;

typedef struct Pacer {
  size_t held;
  size_t survivors; /* held after the last full collection, less what was freed since */
  size_t slack;     /* the most garbage */
  size_t allowance; /* the garbage with which the collector has nothing to do yet */
  size_t live_heap; /* Lua's, after the last full collection */
  size_t steps_per_cycle;
  unsigned rounds;
  bool steps_fail;      /* the last step of the collector left what a full collection then freed */
  bool is_generational; /* as far as its steps show */
  bool is_outrun;       /* the last round went on little but collecting */
  uint64_t last_collecting; /* its time for that */
  Round round;
} Pacer;

/* Lua's. */
typedef struct Collector {
  void (*collect)(void *state);
  bool (*step)(void *state); /* returns whether it has ended an incremental cycle */
  size_t (*heap)(void *state);
  void *state;
} Collector;

static inline bool pacer_is_due(const Pacer *pacer, size_t coming) {
  return pacer->held + coming > pacer->survivors + pacer->allowance;
}

/* Does the share of collecting that `coming` more bytes call for. If that ends the round, it
 * returns true, and pacer_begin_round must follow. */
bool pacer_collect(Pacer *pacer, size_t coming, Collector collector);

/* `available` and `total` are the bytes of the memory that is paced. */
void pacer_begin_round(Pacer *pacer, size_t coming, size_t available, size_t total);

/* Does a little collecting for a script that has stopped allocating, if it may have left much. */
void pacer_collect_leftovers(Pacer *pacer, Collector collector);

static inline void pacer_subtract(Pacer *pacer, size_t bytes) {
  pacer->held -= bytes;
  if (pacer->survivors > pacer->held) pacer->survivors = pacer->held;
}

size_t total_host_memory(void);

/* The host memory that pinned buffers could still take. */
size_t available_host_memory(void);
