// Fills a contiguous target with the elements that indices pick. The loop's operands are the
// source, at the start of the picked axis, and the indices.

#include "core/array/gather_shared.h"
#include "core/kernel/elements.cuh"
#include "core/kernel/loop.cuh"

using namespace array;

// An index out of range gives zero.
template <int Size, class Index>
__global__ __launch_bounds__(THREADS) void gather(const PairLoop loop,
                                                  const GRID_CONSTANT Picked picked,
                                                  Bytes<Size> *target, const Bytes<Size> *source,
                                                  const Index *indices) {
  const int64 first = (int64)blockIdx.x * THREADS * DEPTH + threadIdx.x;
  int64 starts[DEPTH], positions[DEPTH];
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    const Offsets at = offsets_of(loop, min(first + i * THREADS, loop.count - 1));
    starts[i] = at.first, positions[i] = indices[at.second];
  }

  Bytes<Size> values[DEPTH] = {};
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
    if (first + i * THREADS < loop.count) target[first + i * THREADS] = values[i];
  if (has_stray) lua::Reporter{picked.reporter}.report(picked.format, stray, picked.length);
}
