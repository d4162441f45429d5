// Finds an element of a loop from its number; loop.h plans the loop. An Index is an int where the
// loop is narrow, and otherwise a long long.

#include "core/kernel/loop_shared.h"

#define ARRAY_INLINE __device__ __forceinline__

namespace array {

ARRAY_INLINE int divide(int n, const LoopAxis &axis) {
  return (__umulhi(n, axis.multiplier) + n) >> axis.shift;
}

ARRAY_INLINE long long divide(long long n, const LoopAxis &axis) {
  return (unsigned long long)n / axis.length;
}

// Sets the positions along the axes from `first` up to `end`, for a number in row-major order.
template <class Index>
ARRAY_INLINE void locate(Index number, const LoopAxis *axes, int first, int end, Index *at) {
#pragma unroll
  for (int axis = end - 1; axis > first; axis--) {
    const Index rest = divide(number, axes[axis]);
    at[axis] = number - rest * (Index)axes[axis].length;
    number = rest;
  }
  at[first] = number;
}

struct Offsets {
  long long first, second;
};

// With the rank a parameter, an array of positions would not stay in registers.
template <class Index, class Unsigned>
ARRAY_INLINE Offsets sum_strides(const PairLoop &loop, Index number) {
  Offsets offsets = {0, 0};
#pragma unroll 1
  for (int i = loop.rank - 1; i > 0; i--) {
    const PairAxis &axis = loop.axes[i];
    const Index rest = divide(number, axis.extent);
    const Unsigned position = number - rest * (Index)axis.extent.length;
    offsets.first += position * axis.first_stride;
    offsets.second += position * axis.second_stride;
    number = rest;
  }
  offsets.first += (Unsigned)number * loop.axes[0].first_stride;
  offsets.second += (Unsigned)number * loop.axes[0].second_stride;
  return offsets;
}

// Where both operands have the element with this number.
ARRAY_INLINE Offsets offsets_of(const PairLoop &loop, long long number) {
  return loop.is_narrow ? sum_strides<int, unsigned>(loop, number)
                        : sum_strides<long long, unsigned long long>(loop, number);
}

ARRAY_INLINE long long thread_number() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

// Copying these is one access, which copying an array of small elements is not.
template <int size> struct alignas(size) Bytes {
  unsigned words[size / 4];
};
template <> struct Bytes<1> {
  unsigned char byte;
};
template <> struct Bytes<2> {
  unsigned short half;
};

} // namespace array
