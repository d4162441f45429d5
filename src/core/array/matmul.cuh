// Matrix products where cuBLAS does not serve. The factors have any strides, and the result is
// contiguous. `stacks` loops over the matrices of the two factors.

#include "core/array/matmul_shared.h"
#include "core/kernel/elements.cuh"
#include "core/kernel/loop.cuh"

using namespace array;

// The sums of small integers wrap anyway, so 32 bits hold all that is kept of them.
template <class T, bool = (Traits<T>::KIND & INTEGER_KINDS) && sizeof(T) <= 4>
struct Total {
  typedef Sum<T> type;
};
template <class T> struct Total<T, true> { typedef unsigned type; };

// A team of threads, whose size is a power of two, makes each element of the result. They add in
// runs, which keeps a long sum accurate.
template <class T>
__global__ __launch_bounds__(THREADS) void multiply_lines(const Product p, const PairLoop stacks,
                                                          int team) {
  typedef typename Total<T>::type Value;
  constexpr int RUN = 1024;
  __shared__ Value totals[THREADS];
  const int64 result = thread_number() >> (__ffs(team) - 1), row = result / p.columns;
  const int member = threadIdx.x & (team - 1);
  const bool is_inside = row < stacks.count * p.rows;

  Value total = 0;
  if (is_inside) {
    const Offsets stack = offsets_of(stacks, row / p.rows);
    const int64 a_step = team * p.a.column_stride, b_step = team * p.b.row_stride;
    const T *a = (const T *)p.a.address + stack.first + row % p.rows * p.a.row_stride;
    const T *b = (const T *)p.b.address + stack.second + result % p.columns * p.b.column_stride;
    a += member * p.a.column_stride, b += member * p.b.row_stride;
    for (int64 left = (p.depth - member + team - 1) / team; left > 0; left -= RUN) {
      Value run = 0;
#pragma unroll 4
      for (int i = min(left, (int64)RUN); i > 0; i--, a += a_step, b += b_step)
        run += (Value)Element<T>::read(*a) * (Value)Element<T>::read(*b);
      total += run;
    }
  }
  for (int half = team / 2; half > 0; half /= 2) {
    totals[threadIdx.x] = total;
    __syncthreads();
    if (member < half) total += totals[threadIdx.x + half];
    __syncthreads();
  }
  if (is_inside && member == 0) ((T *)p.c.address)[result] = Element<T>::from(total);
}

constexpr int SLAB = 16, PATCH = 4, PATCHES = TILE / PATCH;

// Up to TILE lines of a factor, and up to SLAB of their elements; zeros stand for the rest.
template <class T> struct Slab {
  alignas(16) typename Total<T>::type values[SLAB][TILE + PATCH];

  LUA_INLINE void load(const T *first, int64 lines, int64 line_stride, int64 steps,
                       int64 step_stride) {
#pragma unroll
    for (int done = 0; done < TILE * SLAB; done += THREADS) {
      const int i = done + threadIdx.x;
      const int line = step_stride == 1 ? i / SLAB : i % TILE;
      const int step = step_stride == 1 ? i % SLAB : i / TILE;
      values[step][line] = line < lines && step < steps
                               ? Element<T>::read(first[line * line_stride + step * step_stride])
                               : 0;
    }
  }
};

// A block makes a tile of the result, and each of its threads a patch of that.
template <class T>
__global__ __launch_bounds__(THREADS) void multiply_tiles(const Product p, const PairLoop stacks,
                                                          int) {
  __shared__ Slab<T> a_slab, b_slab;
  const unsigned tiles_across = (p.columns + TILE - 1) / TILE;
  const unsigned tiles_down = (p.rows + TILE - 1) / TILE;
  const int64 left = blockIdx.x % tiles_across * (int64)TILE;
  const int64 top = blockIdx.x / tiles_across % tiles_down * (int64)TILE;
  const int64 matrix = blockIdx.x / tiles_across / tiles_down;
  const Offsets stack = offsets_of(stacks, matrix);
  const T *a = (const T *)p.a.address + stack.first + top * p.a.row_stride;
  const T *b = (const T *)p.b.address + stack.second + left * p.b.column_stride;
  const int x = threadIdx.x % PATCHES * PATCH, y = threadIdx.x / PATCHES * PATCH;

  typename Total<T>::type totals[PATCH][PATCH] = {};
  for (int64 steps = p.depth; steps > 0; steps -= SLAB) {
    a_slab.load(a, p.rows - top, p.a.row_stride, steps, p.a.column_stride);
    b_slab.load(b, p.columns - left, p.b.column_stride, steps, p.b.row_stride);
    a += SLAB * p.a.column_stride, b += SLAB * p.b.row_stride;
    __syncthreads();
#pragma unroll 4
    for (int step = 0; step < SLAB; step++)
#pragma unroll
      for (int i = 0; i < PATCH * PATCH; i++)
        totals[i / PATCH][i % PATCH] +=
            a_slab.values[step][y + i / PATCH] * b_slab.values[step][x + i % PATCH];
    __syncthreads();
  }

  T *c = (T *)p.c.address + (matrix * p.rows + top + y) * p.columns + left + x;
#pragma unroll
  for (int i = 0; i < PATCH * PATCH; i++)
    if (top + y + i / PATCH < p.rows && left + x + i % PATCH < p.columns)
      c[i / PATCH * p.columns + i % PATCH] = Element<T>::from(totals[i / PATCH][i % PATCH]);
}
