// Fills a contiguous target with the elements that indices pick. The walk's views are the source,
// at the start of the picked axis, and the indices.

#include "core/array/gather_shared.h"
#include "core/kernel/elements.cuh"
#include "core/transfer/walk.cuh"

// An index out of range gives zero.
template <int Size, class Index>
__global__ __launch_bounds__(THREADS) void gather(const Walk walk,
                                                  const GRID_CONSTANT Picked picked,
                                                  Unit<Size> *target, const Unit<Size> *source,
                                                  const Index *indices) {
  const int64 first = (int64)blockIdx.x * THREADS * DEPTH + threadIdx.x;
  int64 starts[DEPTH], positions[DEPTH];
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    const Offsets at = locate(walk, min(first + i * THREADS, walk.count - 1));
    starts[i] = at.first, positions[i] = indices[at.second];
  }

  Unit<Size> values[DEPTH] = {};
  int64 stray;
  bool has_stray = false;
#pragma unroll
  for (int i = 0; i < DEPTH; i++)
    if (lua::within(positions[i], 1ll, picked.length))
      values[i] = source[starts[i] + (positions[i] - 1) * picked.stride];
    else
      stray = positions[i], has_stray = true;
#pragma unroll
  for (int i = 0; i < DEPTH; i++)
    if (first + i * THREADS < walk.count) target[first + i * THREADS] = values[i];
  if (has_stray) lua::Failures{picked.failures}.report(picked.format, stray, picked.length);
}
