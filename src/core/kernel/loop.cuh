// Finds an element of a loop from its number; loop.h plans the loop. An Index is an int where the
// loop is narrow, and otherwise a long long.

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
