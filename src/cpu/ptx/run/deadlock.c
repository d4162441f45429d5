/* Finds blocks that can never finish: those in which every thread waits, and those in which some
 * wait while the rest spin on shared memory that no longer changes. */
#include <cuda.h>

#include "cpu/ptx/hash.h"
#include "cpu/ptx/run/machine.h"

enum { ROUNDS_BETWEEN_CHECKS = 1024, ROUNDS_COMPARED = 8 };

/* The path to blame: one at a warp operation before one at a barrier, and one whose own warp holds
 * it up before any other. NULL if none waits. */
static const Path *find_waiter(const Block *block, Warp **owner) {
  const Path *best = NULL;
  int best_rank = 0;
  for (uint32_t index = 0; index < block->started; index++) {
    Warp *warp = block->warps[index];
    for (uint32_t i = 0; warp && i < warp->path_count; i++) {
      uint32_t wait = warp->paths[i].wait;
      int rank = wait == WAIT_COLLECTIVE ? 3 : wait < WAIT_BARRIER ? 0 : warp->at_barrier ? 1 : 2;
      if (rank <= best_rank) continue;
      best = &warp->paths[i];
      best_rank = rank;
      *owner = warp;
    }
  }
  return best;
}

static uint64_t hash_state(const Grid *grid, const Block *block) {
  uint64_t hash = hash_bytes(block->shared, SHARED_RESERVED_BYTES + block_shared_bytes(grid), 0);
  for (uint32_t index = 0; index < block->started; index++) {
    const Warp *warp = block->warps[index];
    if (!warp) continue;
    hash = hash_bytes(warp->paths, warp->path_count * sizeof(Path), hash);
    hash = hash_bytes(warp->rows, warp->row_capacity * sizeof(Row), hash);
    for (size_t lane = 0; warp->stacks && lane < PTX_WARP_SIZE; lane++)
      hash = hash_bytes(warp->stacks + lane * warp->stack_capacity, warp->stack_top[lane], hash);
  }
  return hash;
}

/* A block that is back in an earlier state, with no word from outside, will only repeat itself. */
static bool repeats_itself(const Grid *grid, Block *block) {
  bool is_sealed = block->spun && !block->advanced && !block->looked_outside;
  block->sealed_rounds = is_sealed ? block->sealed_rounds + 1 : 0;
  uint32_t step = block->sealed_rounds % ROUNDS_BETWEEN_CHECKS;
  if (block->sealed_rounds < ROUNDS_BETWEEN_CHECKS || step > ROUNDS_COMPARED) return false;
  uint64_t state = hash_state(grid, block);
  if (step == 0) block->sealed_state = state;
  return step > 0 && state == block->sealed_state;
}

bool check_progress(const Grid *grid, Block *block, bool moved) {
  Warp *warp = NULL;
  const Path *path = moved && !repeats_itself(grid, block) ? NULL : find_waiter(block, &warp);
  if (!path) return true;
  warp->pc = path->pc;
  if (path->wait == WAIT_COLLECTIVE)
    warp_fault(warp, first_lane(path->lanes), CUDA_ERROR_LAUNCH_FAILED,
               "deadlock: a warp operation waits for lanes in its mask that never reach it");
  else
    warp_fault(warp, first_lane(path->lanes), CUDA_ERROR_LAUNCH_FAILED,
               "deadlock: barrier %u waits for threads that never reach it",
               path->wait - WAIT_BARRIER);
  return false;
}
