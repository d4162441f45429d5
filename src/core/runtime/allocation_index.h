/* Finds the allocation whose end may be the end of the memory at an address.
 *
 * An allocation joins by putting its `index_link` in one of the lists, which costs next to nothing.
 * Most are gone again before anybody asks, so only a search sorts them. */
#pragma once

#include "core/base/list.h"

#include <stdint.h>

typedef struct Allocation Allocation;

typedef struct AllocationIndex {
  Link own;      /* the driver's allocations, which never overlap */
  void *sorted;  /* a tree of those that a search has taken out of `own` */
  Link mapped;   /* wrappings that end their addresses */
  Link borrowed; /* foreign memory with a `release` */
} AllocationIndex;

void allocation_index_init(AllocationIndex *index);

/* For one that was put in `own`. */
void allocation_index_remove_own(AllocationIndex *index, Allocation *allocation);

/* One that is live or retired, or NULL. */
Allocation *allocation_index_find(AllocationIndex *index, uint64_t address, bool also_borrowed);
