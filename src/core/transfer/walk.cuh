// Finds an element in each of two views of one shape, from its number in row-major order.

// Copying one is a single access.
template <int Size> struct alignas(Size) Unit { unsigned words[Size / 4]; };
template <> struct Unit<1> { unsigned char byte; };
template <> struct Unit<2> { unsigned short half; };

// As in src/core/transfer/walk.h. Strides count units.
struct Axis {
  long long length, first_stride, second_stride;
};

struct Walk {
  long long count, rank;
  Axis axes[16];
};

struct Offsets {
  long long first, second;
};

template <class Index> __device__ Offsets locate_with(const Walk &walk, Index index) {
  Offsets offsets = {0, 0};
#pragma unroll 1
  for (int axis = walk.rank - 1; axis > 0; axis--) {
    Index rest = index / Index(walk.axes[axis].length);
    long long position = index - rest * Index(walk.axes[axis].length);
    offsets.first += position * walk.axes[axis].first_stride;
    offsets.second += position * walk.axes[axis].second_stride;
    index = rest;
  }
  return {offsets.first + (long long)index * walk.axes[0].first_stride,
          offsets.second + (long long)index * walk.axes[0].second_stride};
}

// A 32-bit division costs a fraction of a 64-bit one.
__device__ Offsets locate(const Walk &walk, long long index) {
  return walk.count <= 0xffffffff ? locate_with<unsigned>(walk, index) : locate_with(walk, index);
}

__device__ long long thread_number() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }
