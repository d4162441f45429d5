// Running sums of contiguous buffers, in one pass. The order of the additions depends on the shape
// alone, so every run gives the same bits.

#include "core/array/scan_shared.h"
#include "core/kernel/elements.cuh"
#include "core/kernel/loop.cuh"

using namespace array;

constexpr int WARPS = THREADS / WARP, POLL_NANOSECONDS = 200;

// Adding this changes nothing, which 0 does to -0.
template <class T> constexpr T NOTHING = -(T)0;

// A sum that one block leaves for others. Each word has 32 of its bits and a flag, so it needs no
// fence.
template <class T> struct Post {
  static constexpr int COUNT = sizeof(T) / 4;
  volatile uint64 words[COUNT];

  LUA_INLINE void write(T sum) {
    unsigned parts[COUNT];
    memcpy(parts, &sum, sizeof sum);
    for (int i = 0; i < COUNT; i++) words[i] = 1ull << 32 | parts[i];
  }

  // Polling with no pause slows the writes that it waits for.
  LUA_INLINE T await() const {
    unsigned parts[COUNT];
    for (int i = 0; i < COUNT; i++) {
      uint64 word;
      while (!(word = words[i])) pause(POLL_NANOSECONDS);
      parts[i] = word;
    }
    T sum;
    memcpy(&sum, parts, sizeof sum);
    return sum;
  }
};

// A row's posts are a Fenwick tree of radix 32. A tile whose number ends in k digits of 31 posts
// the sum of the 32^k tiles that end with it. What lies before a tile is then up to 31 posts for
// each digit of its number, and no block waits on a long chain of others.
constexpr int DIGIT_BITS = 5, LEVELS = 7;
static_assert(LEVELS < WARPS, "each level has a warp, and one more posts");

template <class T> LUA_INLINE T sum_level(const Post<T> *posts, unsigned tile, int level) {
  const unsigned lane = threadIdx.x % WARP, shift = level * DIGIT_BITS;
  const unsigned group = tile >> shift, digit = group % WARP;
  return sum_lanes(lane < digit ? posts[((group - digit + lane + 1) << shift) - 1].await()
                                : NOTHING<T>);
}

// Posts this tile's part of the tree, and gives the sum of the tiles before it.
template <class T> LUA_INLINE T sum_earlier_tiles(Post<T> *posts, unsigned tile, T own) {
  __shared__ T levels[LEVELS];
  const int warp = threadIdx.x / WARP;
  if (warp < LEVELS) {
    const T sum = sum_level(posts, tile, warp);
    if (threadIdx.x % WARP == 0) levels[warp] = sum;
  } else if (warp == LEVELS) {
    for (int level = 0; (tile >> level * DIGIT_BITS) % WARP == WARP - 1; level++)
      own += sum_level(posts, tile, level);
    if (threadIdx.x % WARP == 0) posts[tile].write(own);
  }
  __syncthreads();
  T sum = levels[0];
#pragma unroll
  for (int level = 1; level < LEVELS; level++) sum += levels[level];
  return sum;
}

template <class T, int width> union Pack {
  typedef Bytes<sizeof(T) * width> Whole;
  Whole whole;
  T items[width];
};

// The lanes of a team that are in one warp take a stretch of the row, in DEPTH rounds of one pack
// each.
template <class Out, class In, int DEPTH>
__global__ __launch_bounds__(THREADS, DEPTH > SHALLOW ? 2 : 4) void scan_rows(
    const Rows rows, Post<Sum<In>> *posts, unsigned *tickets, Out *target, const In *source) {
  typedef Sum<In> T;
  constexpr int WIDTH = PACK_BYTES / sizeof(T), TILE = THREADS * DEPTH * WIDTH;
  const int team = DEPTH > SHALLOW ? THREADS : rows.team; // a constant saves registers
  const int lanes = min(team, WARP), lane = threadIdx.x & (lanes - 1);
  const int member = threadIdx.x & (team - 1), step = lanes * WIDTH;
  // Fetching ahead keeps the memory busy while the block waits, for its ticket and for other sums.
  const auto fetch_ahead = [&] {
    const int64 later = (int64)(blockIdx.x % rows.tiles) * TILE + rows.ahead;
    if (later + TILE <= rows.length)
      prefetch<THREADS>(source + blockIdx.x / rows.tiles * rows.length + later, TILE);
  };
  const unsigned block = rows.tiles > 1 ? take_ticket(tickets, fetch_ahead) : blockIdx.x;
  const unsigned tile = block % rows.tiles;
  const int64 row = ((int64)(block / rows.tiles) * THREADS + threadIdx.x) >> (__ffs(team) - 1);
  const int64 start = (int64)tile * TILE + (member - lane) * DEPTH * WIDTH + lane * WIDTH;
  const int left = row < rows.count ? min(rows.length - start, (int64)TILE) : 0;
  const bool is_whole =
      rows.are_aligned && (left >= (DEPTH - 1) * step + WIDTH || left % WIDTH == 0);
  source += row * rows.length + start;
  target += row * rows.length + start;

  // What lies past the end of a row reaches no sum that is stored.
  Pack<In, WIDTH> packs[DEPTH] = {};
  if (is_whole) {
#pragma unroll
    for (int round = 0; round < DEPTH; round++)
      if (round * step < left)
        packs[round].whole = *(const typename Pack<In, WIDTH>::Whole *)(source + round * step);
  } else {
#pragma unroll
    for (int round = 0; round < DEPTH; round++)
#pragma unroll
      for (int i = 0; i < WIDTH; i++)
        if (round * step + i < left) packs[round].items[i] = source[round * step + i];
  }

  T sums[DEPTH][WIDTH], total = NOTHING<T>;
#pragma unroll
  for (int round = 0; round < DEPTH; round++) {
    T own = NOTHING<T>;
#pragma unroll
    for (int i = 0; i < WIDTH; i++)
      sums[round][i] = own += Element<In>::read(packs[round].items[i]);
    const T through = scan_lanes(own, lanes), before = __shfl_up_sync(ALL_LANES, through, 1);
    const T base = lane ? total + before : total;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) sums[round][i] += base;
    total += __shfl_sync(ALL_LANES, through, lanes - 1, lanes);
  }

  T base = NOTHING<T>;
  if (team > WARP) {
    __shared__ T totals[WARPS];
    const int warp = threadIdx.x / WARP, first_warp = warp - member / WARP;
    if (lane == 0) totals[warp] = total;
    __syncthreads();
    total = NOTHING<T>;
#pragma unroll
    for (int other = 0; other < WARPS; other++) {
      if (other == warp) base = total;
      if (other >= first_warp) total += totals[other];
    }
    if (rows.tiles > 1) base += sum_earlier_tiles(posts + (block - tile), tile, total);
  }

#pragma unroll
  for (int round = 0; round < DEPTH; round++) {
    Pack<Out, WIDTH> pack;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) pack.items[i] = Element<Out>::from(base + sums[round][i]);
    if (is_whole) {
      if (round * step < left) *(decltype(pack.whole) *)(target + round * step) = pack.whole;
    } else {
#pragma unroll
      for (int i = 0; i < WIDTH; i++)
        if (round * step + i < left) target[round * step + i] = pack.items[i];
    }
  }
}

// A thread takes a whole line, whose elements lie `stride` apart, a run at a time.
template <class Out, class In>
__global__ __launch_bounds__(COLUMN_THREADS) void scan_columns(int64 lines, int64 length,
                                                               int64 stride, Out *target,
                                                               const In *source) {
  typedef Sum<In> T;
  constexpr int RUN = 128 / sizeof(T);
  const int64 line = thread_number(), start = line + line / stride * stride * (length - 1);
  if (line >= lines) return;
  source += start, target += start;
  T base = NOTHING<T>;
  int64 left = length;
  for (; left >= RUN; left -= RUN) {
    T values[RUN], run = NOTHING<T>;
#pragma unroll
    for (int i = 0; i < RUN; i++, source += stride) values[i] = Element<In>::read(*source);
#pragma unroll
    for (int i = 0; i < RUN; i++, target += stride)
      *target = Element<Out>::from(base + (run += values[i]));
    base += run;
  }
#pragma unroll 1
  for (T run = NOTHING<T>; left > 0; left--, source += stride, target += stride)
    *target = Element<Out>::from(base + (run += Element<In>::read(*source)));
}
