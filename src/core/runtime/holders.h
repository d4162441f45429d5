/* Finds the allocation whose end may be the end of the memory at an address.
 *
 * An allocation joins by putting its `holder` in one of the lists, which costs next to nothing.
 * Most are gone again before anybody asks, so only a search sorts them. */
#pragma once

#include "core/base/list.h"

#include <stdint.h>

typedef struct Allocation Allocation;

typedef struct Holders {
  Link own;      /* the driver's allocations, which never overlap */
  void *sorted;  /* a tree of those that a search has taken out of `own` */
  Link mapped;   /* wrappings that end their addresses */
  Link borrowed; /* foreign memory with a `release` */
} Holders;

void holders_init(Holders *holders);

/* For one that was put in `own`. */
void holders_remove_own(Holders *holders, Allocation *allocation);

/* One that is live or retired, or NULL. */
Allocation *holders_find(Holders *holders, uint64_t address, bool also_borrowed);
