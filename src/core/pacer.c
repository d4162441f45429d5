/* How much garbage may pile up between collections. */
#include "core/pacer.h"

#include <unistd.h>

#define MEBIBYTE ((size_t)1 << 20)
#define LEAST_SLACK (512 * MEBIBYTE)

/* A collection walks a byte of Lua heap in about the time that a GPU takes to write a thousand, so
 * with this much slack the queued work hides it. A small heap is walked too quickly to matter. */
#define SLACK_PER_HEAP_BYTE 1024
#define SMALL_HEAP (16 * MEBIBYTE)

void pacer_restart(Pacer *pacer, size_t coming, size_t heap, size_t available) {
  pacer->survivors = pacer->held + coming;
  size_t slack = LEAST_SLACK + pacer->survivors / 2;
  if (heap > SMALL_HEAP) slack += (heap - SMALL_HEAP) * SLACK_PER_HEAP_BYTE;
  size_t most = available > coming ? (available - coming) / 2 : 0;
  pacer->slack = slack < most ? slack : most;
}

static size_t page_bytes(int name) { return (size_t)sysconf(name) * (size_t)sysconf(_SC_PAGESIZE); }

size_t total_host_memory(void) { return page_bytes(_SC_PHYS_PAGES); }

/* The kernel gives up its page cache for pinned memory, so a share of the whole counts as free. */
size_t available_host_memory(void) {
  size_t unused = page_bytes(_SC_AVPHYS_PAGES), share = total_host_memory() / 16;
  return unused > share ? unused : share;
}
