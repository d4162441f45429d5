// The dtypes under their own names, and the types in which kernels add them up.

#include "cuda/compiler/runtime.cuh"

typedef signed char int8;
typedef short int16;
typedef int int32;
typedef long long int64;
typedef unsigned char uint8;
typedef unsigned short uint16;
typedef unsigned uint32;
typedef unsigned long long uint64;
using lua::bfloat16;
using lua::float16;
typedef float float32;
typedef double float64;

// Before compute capability 7.0 a parameter whose address is taken is copied, and no thread sleeps.
#if __CUDA_ARCH__ >= 700
#define GRID_CONSTANT __grid_constant__
LUA_INLINE void pause(unsigned nanoseconds) { __nanosleep(nanoseconds); }
#else
#define GRID_CONSTANT
LUA_INLINE void pause(unsigned) {}
#endif

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = ~0u;

// Integers are unsigned in a sum, so that they wrap.
template <class T> struct Element {
  typedef uint64 Sum;
  static LUA_INLINE Sum read(const T &element) { return element; }
  static LUA_INLINE T from(Sum sum) { return sum; }
};

// Any byte but 0 is true, though C++ expects only 1.
template <> struct Element<bool> {
  typedef uint64 Sum;
  static LUA_INLINE Sum read(const bool &element) { return (const uint8 &)element != 0; }
  static LUA_INLINE bool from(Sum sum) { return sum != 0; }
};

template <class T, class Wide> struct FloatElement {
  typedef Wide Sum;
  static LUA_INLINE Sum read(const T &element) { return element; }
  static LUA_INLINE T from(Sum sum) { return lua::convert<T>(sum); }
};

template <> struct Element<float16> : FloatElement<float16, float> {};
template <> struct Element<bfloat16> : FloatElement<bfloat16, float> {};
template <> struct Element<float> : FloatElement<float, float> {};
template <> struct Element<double> : FloatElement<double, double> {};

template <class T> using Sum = typename Element<T>::Sum;

// The sum over this lane and those before it, in groups of `width` lanes.
template <class T> LUA_INLINE T scan_lanes(T value, int width = WARP) {
  const int lane = threadIdx.x & (width - 1);
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    const T other = __shfl_up_sync(ALL_LANES, value, distance);
    if (lane >= distance) value += other;
  }
  return value;
}

template <class T> LUA_INLINE T sum_lanes(T value) {
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2)
    value += __shfl_xor_sync(ALL_LANES, value, distance);
  return value;
}

// Asks the L2 cache for some elements, with the help of all `THREADS` of the block.
template <int THREADS, class T> LUA_INLINE void prefetch(const T *first, int count) {
  constexpr int LINE = 128 / sizeof(T);
#pragma unroll 1
  for (int i = threadIdx.x * LINE; i < count; i += THREADS * LINE)
    asm volatile("prefetch.global.L2 [%0];" ::"l"(first + i));
}

// How many blocks started before this one. A block may wait for those, as they are running; CUDA
// makes no such promise of those with a lower blockIdx. The two numbers are close, though, so
// `meanwhile` can hide the round trip by prefetching what blockIdx points to.
template <class Count, class Work> LUA_INLINE unsigned take_ticket(Count *taken, Work meanwhile) {
  __shared__ unsigned ticket;
  unsigned own;
  if (threadIdx.x == 0) own = atomicAdd(taken, 1);
  meanwhile();
  if (threadIdx.x == 0) ticket = own;
  __syncthreads();
  return ticket;
}
