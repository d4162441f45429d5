// Copies and fills of strided views. They move units of `Size` bytes, whatever the dtype. A
// walk's first view is the target.

#include "core/transfer/strided_shared.h"
#include "core/transfer/walk.cuh"

template <int Size> __global__ void copy(Walk walk, Unit<Size> *target, const Unit<Size> *source) {
  if (thread_number() >= walk.count) return;
  Offsets at = locate(walk, thread_number());
  target[at.first] = source[at.second];
}

template <int Size> __global__ void fill(Walk walk, Unit<Size> *target, Unit<Size> value) {
  if (thread_number() < walk.count) target[locate(walk, thread_number()).first] = value;
}

constexpr int ROWS_AT_ONCE = TILE_THREADS / TILE;

// For a source that is dense along `across` and a target that is dense along `down`: each block
// turns one tile round in shared memory, so both sides move whole rows. `planes` has the other
// axes.
template <int Size>
__global__ __launch_bounds__(TILE_THREADS) void transpose(Walk planes, Axis down, Axis across,
                                                          Unit<Size> *__restrict__ target,
                                                          const Unit<Size> *__restrict__ source) {
  __shared__ Unit<Size> tile[TILE][TILE + 1];
  unsigned tiles_down = (down.length + TILE - 1) / TILE;
  unsigned tiles_across = (across.length + TILE - 1) / TILE;
  long long top = blockIdx.x % tiles_down * (long long)TILE;
  long long left = blockIdx.x / tiles_down % tiles_across * (long long)TILE;
  Offsets plane = locate(planes, blockIdx.x / tiles_down / tiles_across);
  int height = min(down.length - top, (long long)TILE);
  int width = min(across.length - left, (long long)TILE);
  int x = threadIdx.x % TILE, y = threadIdx.x / TILE;

  source += plane.second + (top + y) * down.second_stride + (left + x) * across.second_stride;
#pragma unroll
  for (int row = 0; row < TILE; row += ROWS_AT_ONCE)
    if (y + row < height && x < width) tile[y + row][x] = source[row * down.second_stride];
  __syncthreads();

  target += plane.first + (left + y) * across.first_stride + (top + x) * down.first_stride;
#pragma unroll
  for (int row = 0; row < TILE; row += ROWS_AT_ONCE)
    if (y + row < width && x < height) target[row * across.first_stride] = tile[x][y + row];
}
