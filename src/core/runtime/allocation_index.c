/* The lists and the tree of the index. */
#include "core/runtime/allocation_index.h"

#include "core/runtime/allocation.h"

#include <search.h>

static int compare_ranges(const void *a, const void *b) {
  const Range *first = a, *second = b;
  return (first->begin >= second->end) - (first->end <= second->begin);
}

static Allocation *allocation_at(Link *link) { return LIST_MEMBER(link, Allocation, index_link); }

void allocation_index_init(AllocationIndex *index) {
  index->sorted = NULL;
  list_init(&index->own);
  list_init(&index->mapped);
  list_init(&index->borrowed);
}

void allocation_index_remove_own(AllocationIndex *index, Allocation *allocation) {
  if (list_is_empty(&allocation->index_link))
    tdelete(&allocation->resource.range, &index->sorted, compare_ranges);
  list_remove(&allocation->index_link);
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
static Allocation *find_own(AllocationIndex *index, Range byte) {
  LIST_EACH (link, &index->own) {
    Range *range = &allocation_at(link)->resource.range;
    Range **node = tsearch(range, &index->sorted, compare_ranges);
    if (node && *node == range) list_remove(link);
  }
  Range **found = tfind(&byte, &index->sorted, compare_ranges);
  return found ? LIST_MEMBER(*found, Allocation, resource.range)
               : find_in_list(&index->own, byte, false);
}

/* Borrowed memory outlasts its allocation, and may have been lent again since. */
Allocation *allocation_index_find(AllocationIndex *index, uint64_t address, bool also_borrowed) {
  Range byte = {address, address + 1};
  Allocation *holder = find_own(index, byte) ?: find_in_list(&index->mapped, byte, false);
  return holder || !also_borrowed ? holder : find_in_list(&index->borrowed, byte, true);
}
