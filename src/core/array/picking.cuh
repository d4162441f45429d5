// Finds the elements that positions pick. `Codes` are the dtypes of the positions.

#include "core/array/picking_shared.h"
#include "core/kernel/elements.cuh"
#include "core/kernel/loop.cuh"

using namespace array;

// `EXTRA` more follow those of the positions.
template <int EXTRA, int... Codes> struct Tracks {
  static constexpr int PICKS = sizeof...(Codes), COUNT = FIRST_POSITIONS_TRACK + PICKS + EXTRA;
  Track each[COUNT];
};

// `STEPS` steps of the loop, a block's threads apart, so that their loads are in flight together.
// Those past the end repeat the last.
template <int STEPS, int EXTRA, int... Codes> struct Steps {
  static constexpr int PICKS = sizeof...(Codes), COUNT = Tracks<EXTRA, Codes...>::COUNT;
  const Walk &walk;
  const Track *tracks;
  const int64 first;
  int64 offsets[STEPS][COUNT] = {}, positions[STEPS][PICKS];

  LUA_INLINE Steps(const Walk &walk, const Tracks<EXTRA, Codes...> &all, int64 first)
      : walk(walk), tracks(all.each), first(first) {
    if (walk.is_narrow)
      sum_strides<int, unsigned>();
    else
      sum_strides<int64, uint64>();
#pragma unroll
    for (int i = 0; i < STEPS; i++) {
      int k = 0;
      ((positions[i][k] = *at<typename TypeOf<(Dtype)Codes>::type>(i, FIRST_POSITIONS_TRACK + k),
        k++),
       ...);
    }
  }

  template <class Index, class Unsigned> LUA_INLINE void sum_strides() {
    Index numbers[STEPS];
#pragma unroll
    for (int i = 0; i < STEPS; i++) numbers[i] = min(first + i * WALK_THREADS, walk.count - 1);
#pragma unroll 1
    for (int axis = walk.rank - 1; axis > 0; axis--) {
#pragma unroll
      for (int i = 0; i < STEPS; i++) {
        const Index rest = divide(numbers[i], walk.axes[axis]);
        advance<Unsigned>(i, axis, numbers[i] - rest * (Index)walk.axes[axis].length);
        numbers[i] = rest;
      }
    }
#pragma unroll
    for (int i = 0; i < STEPS; i++) advance<Unsigned>(i, 0, numbers[i]);
  }

  template <class Unsigned> LUA_INLINE void advance(int i, int axis, Unsigned distance) {
#pragma unroll
    for (int k = 0; k < COUNT; k++) offsets[i][k] += distance * tracks[k].strides[axis];
  }

  template <class T> LUA_INLINE T *at(int i, int track) const {
    return (T *)(tracks[track].start + offsets[i][track]);
  }

  LUA_INLINE const Track &pick(int k) const { return tracks[FIRST_POSITIONS_TRACK + k]; }
  LUA_INLINE bool exists(int i) const { return first + i * WALK_THREADS < walk.count; }

  LUA_INLINE bool is_in_range(int i, int k) const {
    return lua::within(positions[i][k], 1ll, pick(k).length);
  }

  LUA_INLINE bool is_in_range(int i) const {
    bool are_all = true;
#pragma unroll
    for (int k = 0; k < PICKS; k++) are_all &= is_in_range(i, k);
    return are_all;
  }

  // In bytes, for a step that is in range.
  LUA_INLINE int64 picked_offset(int i) const {
    int64 offset = 0;
#pragma unroll
    for (int k = 0; k < PICKS; k++) offset += (positions[i][k] - 1) * pick(k).stride;
    return offset;
  }

  template <class T> LUA_INLINE T *picked(int i) const {
    return (T *)(at<char>(i, INDEXED_TRACK) + picked_offset(i));
  }

  LUA_INLINE void report_stray() const {
    int64 stray;
    int which = -1;
#pragma unroll
    for (int i = STEPS - 1; i >= 0; i--)
#pragma unroll
      for (int k = PICKS - 1; k >= 0; k--)
        if (!is_in_range(i, k)) stray = positions[i][k], which = k;
    if (which < 0 || !*walk.complaint.format) return;
    lua::Reporter{walk.complaint.reporter}.report(walk.complaint.format, stray, pick(which).length,
                                                  pick(which).axis);
  }
};

LUA_INLINE int64 first_step() {
  return (int64)blockIdx.x * WALK_THREADS * WALK_DEPTH + threadIdx.x;
}
