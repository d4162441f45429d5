/* The lists and the tree of holders. */
#include "core/runtime/holders.h"

#include "core/runtime/allocation.h"

#include <search.h>

static int compare_ranges(const void *a, const void *b) {
  const Range *first = a, *second = b;
  return (first->begin >= second->end) - (first->end <= second->begin);
}

static Allocation *allocation_at(Link *link) { return LIST_MEMBER(link, Allocation, holder); }

void holders_init(Holders *holders) {
  holders->sorted = NULL;
  list_init(&holders->own);
  list_init(&holders->mapped);
  list_init(&holders->borrowed);
}

void holders_remove_own(Holders *holders, Allocation *allocation) {
  if (list_is_empty(&allocation->holder))
    tdelete(&allocation->resource.range, &holders->sorted, compare_ranges);
  list_remove(&allocation->holder);
}

static Allocation *find_in_list(Link *list, Range byte, bool only_live) {
  LIST_EACH (link, list) {
    const Resource *resource = &allocation_at(link)->resource;
    if (ranges_overlap(resource->range, byte) && !resource->revoked &&
        (resource->references || !only_live))
      return allocation_at(link);
  }
  return NULL;
}

/* What the tree cannot take stays in the list. */
static Allocation *find_own(Holders *holders, Range byte) {
  LIST_EACH (link, &holders->own) {
    Range *range = &allocation_at(link)->resource.range;
    Range **node = tsearch(range, &holders->sorted, compare_ranges);
    if (node && *node == range) list_remove(link);
  }
  Range **found = tfind(&byte, &holders->sorted, compare_ranges);
  return found ? LIST_MEMBER(*found, Allocation, resource.range)
               : find_in_list(&holders->own, byte, false);
}

/* Borrowed memory outlasts its allocation, and may have been lent again since. */
Allocation *holders_find(Holders *holders, uint64_t address, bool also_borrowed) {
  Range byte = {address, address + 1};
  Allocation *holder = find_own(holders, byte) ?: find_in_list(&holders->mapped, byte, false);
  return holder || !also_borrowed ? holder : find_in_list(&holders->borrowed, byte, true);
}
