/* Stream-ordered pools. They keep a GPU's accounts, but never hand out an address twice, so that a
 * use after free can be told. */
#pragma once

#include "cpu/context.h"

typedef struct Pool {
  Object object;
  CUmemAccess_flags grants[MAX_DEVICES];
  size_t used, used_high;
  size_t reserved, reserved_high; /* taken from the device */
  size_t draining;                /* freed by steps that have not run */
  size_t max_size;                /* or 0 */
  size_t release_threshold;
  int reuse[3];
  LIST_ENTRY(Pool) in_context;
} Pool;

/* NULL with no memory. */
Pool *cpu_open_default_pool(Context *context);

/* What a GPU does whenever the host synchronises. */
void cpu_trim_pools_to_thresholds(Context *context);
