// Copies and fills of strided views. They move units of `Size` bytes, whatever the dtype.

template <int Size> struct alignas(Size) Unit { unsigned words[Size / 4]; };
template <> struct Unit<1> { unsigned char byte; };
template <> struct Unit<2> { unsigned short half; };

// As in src/core/strided.c. Strides count units.
struct Axis {
  long long length, target_stride, source_stride;
};

struct Walk {
  long long count, rank;
  Axis axes[16];
};

struct Offsets {
  long long target, source;
};

template <class Index> __device__ Offsets locate_with(const Walk &walk, Index index) {
  Offsets offsets = {0, 0};
#pragma unroll 1
  for (int axis = walk.rank - 1; axis > 0; axis--) {
    Index rest = index / Index(walk.axes[axis].length);
    long long position = index - rest * Index(walk.axes[axis].length);
    offsets.target += position * walk.axes[axis].target_stride;
    offsets.source += position * walk.axes[axis].source_stride;
    index = rest;
  }
  return {offsets.target + (long long)index * walk.axes[0].target_stride,
          offsets.source + (long long)index * walk.axes[0].source_stride};
}

// A 32-bit division costs a fraction of a 64-bit one.
__device__ Offsets locate(const Walk &walk, long long index) {
  return walk.count <= 0xffffffff ? locate_with<unsigned>(walk, index) : locate_with(walk, index);
}

__device__ long long thread_number() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

template <int Size> __global__ void copy(Walk walk, Unit<Size> *target, const Unit<Size> *source) {
  if (thread_number() >= walk.count) return;
  Offsets at = locate(walk, thread_number());
  target[at.target] = source[at.source];
}

template <int Size> __global__ void fill(Walk walk, Unit<Size> *target, Unit<Size> value) {
  if (thread_number() < walk.count) target[locate(walk, thread_number()).target] = value;
}

constexpr int TILE = 64, TILE_THREADS = 256, ROWS_AT_ONCE = TILE_THREADS / TILE;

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

  source += plane.source + (top + y) * down.source_stride + (left + x) * across.source_stride;
#pragma unroll
  for (int row = 0; row < TILE; row += ROWS_AT_ONCE)
    if (y + row < height && x < width) tile[y + row][x] = source[row * down.source_stride];
  __syncthreads();

  target += plane.target + (left + y) * across.target_stride + (top + x) * down.target_stride;
#pragma unroll
  for (int row = 0; row < TILE; row += ROWS_AT_ONCE)
    if (y + row < width && x < height) target[row * across.target_stride] = tile[x][y + row];
}
