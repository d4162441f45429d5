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
