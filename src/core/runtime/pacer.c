/* How much garbage may pile up, and how the collector's work is spread over allocations. */
#include "core/runtime/pacer.h"

#include "core/base/clock.h"

#include <unistd.h>

#define MEBIBYTE ((size_t)1 << 20)
#define LEAST_SLACK (512 * MEBIBYTE)
enum { SHARE_OF_TOTAL = 8 };

/* A full collection of such a heap is too short to be worth spreading. */
#define SMALL_HEAP (2 * MEBIBYTE)

/* What an incremental step is taken to cover, unless the last cycle needed more steps. */
#define HEAP_PER_STEP (3 * MEBIBYTE / 2)

/* Steps begin at half the slack. The cycle that they find may be nearly over, and have marked the
 * garbage while it lived, so two must fit in the other half. */
enum { CYCLES_PER_SLACK = 5 };

/* A script that queues large temporaries, never waits, and spends over a fifth of its time
 * collecting has no frame to keep, and is bound by the collector. A full collection walks a byte of
 * Lua heap in the time that a fast GPU takes to write 500, so with this much slack the queued work
 * hides it. */
enum { SLACK_PER_HEAP_BYTE = 1024, SHARE_OF_TIME = 5 };
#define LARGE_TEMPORARY (32 * MEBIBYTE)
#define LEAST_BYTES_PER_WAIT (256 * MEBIBYTE)

/* In generational mode a step finds the temporaries without walking the old heap, but it misses old
 * garbage; in incremental mode one step is wasted. So one round in this many goes the other way. */
enum { PERIOD = 128 };

#define FEW_LEFTOVERS (32 * MEBIBYTE)
enum { STEPS_PER_WAIT = 4 };

static size_t lesser(size_t a, size_t b) { return a < b ? a : b; }

static bool has_room(const Pacer *pacer, size_t coming, size_t garbage) {
  return pacer->held + coming <= pacer->survivors + garbage;
}

/* Steps put off Lua's own major collections, so one is due when the heap has doubled. */
static bool chooses_step(Pacer *pacer, size_t heap) {
  size_t period = pacer->steps_fail ? PERIOD : PERIOD * (1 + heap / (2 * SMALL_HEAP));
  return pacer->steps_fail == (++pacer->rounds % period == 0) && heap <= 2 * pacer->live_heap;
}

static void collect_at_once(Pacer *pacer, size_t coming, Collector collector) {
  if (pacer->held) {
    bool steps = chooses_step(pacer, collector.heap(collector.state));
    if (steps) {
      pacer->steps_fail = false;
      bool has_ended_cycle = collector.step(collector.state);
      if (has_room(pacer, coming, pacer->slack / 2)) {
        pacer->is_generational = !has_ended_cycle;
        return;
      }
    }
    collector.collect(collector.state);
    if (steps) pacer->steps_fail = has_room(pacer, coming, pacer->slack / 2);
    if (pacer->steps_fail) pacer->is_generational = false;
  }
  pacer->survivors = pacer->held + coming;
  pacer->live_heap = collector.heap(collector.state);
}

static size_t steps_per_cycle(const Pacer *pacer, size_t heap) {
  size_t guess = 1 + heap / HEAP_PER_STEP;
  return pacer->steps_per_cycle > guess ? pacer->steps_per_cycle : guess;
}

/* Steps until the round has had `due` steps, and on while they free memory. Returns whether it has
 * seen a whole cycle, or the garbage has gone. */
static bool take_steps(Pacer *pacer, size_t due, size_t coming, size_t garbage,
                       Collector collector) {
  Round *round = &pacer->round;
  for (bool frees = false; round->steps < due || frees;) {
    size_t before = pacer->held;
    bool has_ended_cycle = collector.step(collector.state);
    frees = pacer->held < before && !has_ended_cycle;
    round->steps++;
    round->cycles += has_ended_cycle;
    if (has_ended_cycle) pacer->steps_per_cycle = round->steps / round->cycles;
    if (round->cycles == 2) return true;
    if (!has_room(pacer, coming, garbage) || (frees && round->steps > 1)) continue;
    pacer->is_generational = round->steps == 1 && !has_ended_cycle;
    return true;
  }
  return false;
}

static bool collect_in_steps(Pacer *pacer, size_t coming, size_t heap, Collector collector) {
  Round *round = &pacer->round;
  pacer->allowance = 0;
  round->paid_bytes += coming;
  size_t due =
      1 + steps_per_cycle(pacer, heap) * CYCLES_PER_SLACK * round->paid_bytes / pacer->slack;
  if (!take_steps(pacer, due, coming, pacer->slack / 4, collector)) return false;
  /* What was made meanwhile may have died since it was marked. */
  if (round->cycles == 2 && !has_room(pacer, coming, round->paid_bytes))
    pacer->survivors = pacer->held + coming - round->paid_bytes;
  if (round->cycles) pacer->live_heap = collector.heap(collector.state);
  pacer->steps_fail = !pacer->is_generational;
  return true;
}

/* Whether `made` bytes have come in this round so fast that `collecting` would hold them up. */
static bool outruns(const Round *round, size_t made, uint64_t collecting, uint64_t now) {
  return round->waits <= made / LEAST_BYTES_PER_WAIT &&
         collecting * SHARE_OF_TIME > now - round->start;
}

bool pacer_collect(Pacer *pacer, size_t coming, Collector collector) {
  Round *round = &pacer->round;
  size_t heap = collector.heap(collector.state), made = pacer->held + coming - pacer->survivors;
  uint64_t start = clock_nanoseconds();
  bool is_full = made > pacer->slack ||
                 (pacer->is_outrun && !outruns(round, made, pacer->last_collecting, start));
  if (!is_full && (pacer->is_outrun || heap <= SMALL_HEAP)) {
    pacer->allowance = lesser(pacer->slack, made + LEAST_SLACK / 2);
    return false;
  }
  if (is_full) collect_at_once(pacer, coming, collector);
  bool is_over = is_full || collect_in_steps(pacer, coming, heap, collector);
  uint64_t now = clock_nanoseconds();
  round->collecting += now - start;
  if (!is_over) return false;
  pacer->is_outrun = !pacer->is_generational && pacer->steps_fail && heap > SMALL_HEAP &&
                     coming >= LARGE_TEMPORARY && outruns(round, made, round->collecting, now);
  pacer->last_collecting = round->collecting;
  *round = (Round){.start = now};
  return true;
}

void pacer_begin_round(Pacer *pacer, size_t coming, size_t available, size_t total) {
  size_t slack = LEAST_SLACK + pacer->survivors / 2;
  if (pacer->is_outrun && pacer->live_heap > SMALL_HEAP)
    slack += (pacer->live_heap - SMALL_HEAP) * SLACK_PER_HEAP_BYTE;
  size_t most = lesser(available > coming ? (available - coming) / 2 : 0, total / SHARE_OF_TOTAL);
  pacer->slack = lesser(slack, most);
  pacer->allowance = pacer->is_outrun         ? lesser(pacer->slack, LEAST_SLACK)
                     : pacer->is_generational ? pacer->slack
                                              : pacer->slack / 2;
}

void pacer_collect_leftovers(Pacer *pacer, Collector collector) {
  if (has_room(pacer, 0, FEW_LEFTOVERS)) return;
  Round *round = &pacer->round;
  /* Generational steps end no cycle. */
  size_t most = CYCLES_PER_SLACK * steps_per_cycle(pacer, collector.heap(collector.state));
  if (!take_steps(pacer, round->steps + STEPS_PER_WAIT, 0, FEW_LEFTOVERS, collector) &&
      round->steps < most)
    return;
  pacer->survivors = pacer->held;
  *round = (Round){.start = clock_nanoseconds()};
}

static size_t page_bytes(int name) { return (size_t)sysconf(name) * (size_t)sysconf(_SC_PAGESIZE); }

size_t total_host_memory(void) { return page_bytes(_SC_PHYS_PAGES); }

/* The kernel gives up its page cache for pinned memory, so a share of the whole counts as free. */
size_t available_host_memory(void) {
  size_t unused = page_bytes(_SC_AVPHYS_PAGES), share = total_host_memory() / 16;
  return unused > share ? unused : share;
}
