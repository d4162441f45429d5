// Kernels for libraries_spec.lua, built on the toolkit's own headers.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "each_thread.cuh"

namespace cg = cooperative_groups;

EACH_THREAD(tiles) {
  __shared__ cg::block_tile_memory<256> memory;
  auto block = cg::this_thread_block(memory);
  return cg::reduce(cg::tiled_partition<128>(block), t, cg::greater<int>()) * 100 +
         cg::inclusive_scan(cg::tiled_partition<16>(block), 1.0f);
}

EACH_THREAD(coalesced_group) {
  if (t % 3) return -1;
  auto group = cg::coalesced_threads();
  return group.size() * 100 + cg::exclusive_scan(group, 1);
}

EACH_THREAD(grid_sync) {
  auto grid = cg::this_grid();
  long long seen = 0;
  for (int round = 0; round < 10; round++) {
    atomicAdd(scratch, 1);
    grid.sync();
    seen += scratch[0];
    grid.sync();
  }
  return seen;
}

EACH_THREAD(asynchronous_copies) {
  __shared__ alignas(16) int first[64], second[64];
  __shared__ alignas(8) char room[sizeof(cuda::barrier<cuda::thread_scope_block>)];
  auto barrier = (cuda::barrier<cuda::thread_scope_block> *)room;
  auto block = cg::this_thread_block();
  scratch[t] = t;
  scratch[64 + t] = 100 * t;
  if (t == 0) init(barrier, 64);
  block.sync();
  cg::memcpy_async(block, first, scratch, cuda::aligned_size_t<16>(sizeof first));
  cg::wait(block);
  cuda::memcpy_async(block, second, scratch + 64, sizeof second, *barrier);
  barrier->arrive_and_wait();
  return first[63 - t] + second[(t + 1) % 64];
}

EACH_THREAD(standard_atomics) {
  // Older toolkits have no atomic_ref of two bytes.
  using Count = cuda::std::conditional_t<__CUDACC_VER_MAJOR__ < 13, int, short>;
  cuda::atomic_ref<Count, cuda::thread_scope_device> count(*(Count *)&scratch[0]);
  cuda::atomic_ref<float, cuda::thread_scope_device> largest(*(float *)&scratch[1]);
  largest.fetch_max(t);
  count.fetch_add(1, cuda::memory_order_release);
  while (count.load(cuda::memory_order_acquire) < blockDim.x) {
  }
  return largest.load();
}

EACH_THREAD(halves) {
  __half2 roots = h2sqrt(__floats2half2_rn(t * t, 4));
  __nv_bfloat16 sum = __hadd(__float2bfloat16(256), __float2bfloat16(t));
  return __low2float(roots) * __high2float(roots) * 1000 + __bfloat162float(sum);
}

EACH_THREAD(math_library) {
  double x = t + 0.5;
  return llrint(1e6 * (sin(1e9 * x) + log(x) + pow(x, 1.5) + atan2(x, 2.0) + fmod(1e10, x)));
}
