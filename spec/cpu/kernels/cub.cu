// Kernels for libraries_spec.lua, built on CUB.
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "each_thread.cuh"

EACH_THREAD(block_reduce) {
  using Raking = cub::BlockReduce<double, 100, cub::BLOCK_REDUCE_RAKING>;
  using ByWarps = cub::BlockReduce<int, 100>;
  __shared__ Raking::TempStorage raking;
  __shared__ ByWarps::TempStorage by_warps;
  long long sums = Raking(raking).Sum(t * 10000.0) + ByWarps(by_warps).Sum(t, 37);
  return t == 0 ? sums : 0;
}

EACH_THREAD(block_scan) {
  using Scan = cub::BlockScan<long long, 96>;
  __shared__ Scan::TempStorage storage;
  long long before;
  Scan(storage).ExclusiveSum((long long)t << 32, before);
  return before;
}

EACH_THREAD(block_sort) {
  using Sort = cub::BlockRadixSort<float, 128, 2>;
  __shared__ Sort::TempStorage storage;
  float keys[] = {(2 * t) * 37 % 256 - 100.0f, (2 * t + 1) * 37 % 256 - 100.0f};
  Sort(storage).Sort(keys);
  return keys[0] * 1000 + keys[1];
}

EACH_THREAD(warp_primitives) {
  using Reduce = cub::WarpReduce<int>;
  using Scan = cub::WarpScan<int, 8>;
  __shared__ Reduce::TempStorage reduce[2];
  __shared__ Scan::TempStorage scan[8];
  int segment = Reduce(reduce[t / 32]).HeadSegmentedSum(t, t % 4 == 0), rank;
  Scan(scan[t / 8]).InclusiveSum(1, rank);
  return (t % 4 == 0 ? segment : 0) * 10 + rank;
}
