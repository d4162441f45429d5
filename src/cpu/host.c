/* Answers the interpreter. Whatever a grid has been shown stays in memory until it ends, so a
 * mistake in the order of frees cannot harm the host. */
#include "cpu/host.h"

#include <search.h>

#include "cpu/allocation.h"

typedef struct Grid {
  const Context *context;
  void *held; /* a tree of counted records */
} Grid;

static int compare_addresses(const void *a, const void *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool hold(Grid *grid, void *record) {
  if (tfind(record, &grid->held, compare_addresses)) return true;
  return tsearch(record, &grid->held, compare_addresses) && cpu_retain(record);
}

static bool locate(void *context, uint64_t address, PtxRegion *region) {
  Grid *grid = context;
  pthread_mutex_lock(&cpu_lock);
  Allocation *allocation = cpu_allocation_near(cpu_pointer(address));
  bool found = allocation && hold(grid, allocation);
  if (found) {
    *region = (PtxRegion){(uintptr_t)allocation->base, allocation->size,
                          cpu_reach(allocation, grid->context)};
    if (!allocation->is_retired) cpu_materialize(allocation);
  }
  pthread_mutex_unlock(&cpu_lock);
  return found;
}

Error *cpu_run_grid(const Context *context, PtxLaunch launch) {
  Grid grid = {.context = context};
  launch.host = &(PtxHost){.context = &grid, .locate = locate, .heap = context->heap};
  pthread_mutex_unlock(&cpu_lock);
  Error *error = ptx_run(&launch);
  pthread_mutex_lock(&cpu_lock);
  tdestroy(grid.held, cpu_release);
  return error;
}
