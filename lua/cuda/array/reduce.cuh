// The reduction kernel, which runs each pass that src/core/array/reduction.h plans. A total always starts
// from an element, so an operation needs no identity. Function maps the arguments, Combine joins
// two of type Value, and with SEARCHES it tells instead whether the first beats the second.

namespace array {

constexpr int REDUCE_THREADS = 512;

// Whether neighbouring threads have neighbouring outputs. Then a pack holds one element for each of
// several outputs.
constexpr bool ACROSS = PACKED_AXIS < KEPT_RANK;
constexpr int OUTPUTS = ACROSS ? WIDTH : 1;

struct Found {
  Value value;
  Index position;
};

// The operand that gives each element's position, for a search.
struct Positions {
  long long first;
  Strides strides;

  template <int depth> struct Ramps {
    Index starts[depth], step;
    LUA_INLINE Index at(int pack, int item) const { return starts[pack] + item * step; }
  };

  template <int width, int depth> LUA_INLINE auto load(const Point (&points)[depth]) const {
    Ramps<depth> ramps;
    ramps.step = strides.along[PACKED_AXIS];
#pragma unroll
    for (int i = 0; i < depth; i++) ramps.starts[i] = (Index)first + strides.offset(points[i]);
    return ramps;
  }
};

template <bool searches, class Combine> struct Folding {
  typedef Value Total;
  const Function &function;
  const Combine &combine;

  template <class... Items> LUA_INLINE Total lift(Items... items) const {
    return lua::convert<Value>(function(items...));
  }
  LUA_INLINE Total join(Total a, Total b) const { return combine(a, b); }
};

template <class Combine> struct Folding<true, Combine> {
  typedef Found Total;
  const Function &function;
  const Combine &beats;

  template <class... Items> LUA_INLINE Total lift(Index position, Items... items) const {
    return {lua::convert<Value>(function(items...)), position};
  }
  LUA_INLINE Total join(Total a, Total b) const {
    const bool keeps_a = a.position < b.position ? !beats(b.value, a.value) : beats(a.value, b.value);
    return keeps_a ? a : b;
  }
};

typedef Folding<SEARCHES, Combine> Fold;
typedef Fold::Total Total;

struct alignas(sizeof(Total) * OUTPUTS < 16 ? sizeof(Total) * OUTPUTS : 16) Totals {
  Total items[OUTPUTS];
};

struct Pass {
  const Totals *source;
  Totals *target;
  long long items, span, parts, length;
  Value init; // padded to 8 bytes
  long long has_init, lanes, slots;
};

LUA_INLINE Totals join(const Fold &fold, Totals a, const Totals &b) {
#pragma unroll
  for (int i = 0; i < OUTPUTS; i++) a.items[i] = fold.join(a.items[i], b.items[i]);
  return a;
}

template <int count> LUA_INLINE Totals join_pairwise(const Fold &fold, const Totals *all) {
  if constexpr (count == 1) return *all;
  else return join(fold, join_pairwise<count / 2>(fold, all),
                   join_pairwise<count / 2>(fold, all + count / 2));
}

template <int depth, int width, class... Batches>
LUA_INLINE Totals fold_batch(const Fold &fold, const Batches &...batches) {
  Totals all[depth * width / OUTPUTS];
#pragma unroll
  for (int i = 0; i < depth * width; i++)
    all[i / OUTPUTS].items[i % OUTPUTS] = fold.lift(batches.at(i / width, i % width)...);
  return join_pairwise<depth * width / OUTPUTS>(fold, all);
}

// One thread's share: at least one item. `read(Constant<n>(), item)` folds n of them, `step` apart.
template <class Read>
LUA_INLINE Totals fold_run(const Fold &fold, Index item, Index end, Index step, Read read) {
  const Index first = item;
  Totals totals = {};
  const auto read_all = [&](auto depth) {
#pragma unroll 1
    for (; item + (depth.value - 1) * step < end; item += depth.value * step) {
      const Totals more = read(depth, item);
      totals = item == first ? more : join(fold, totals, more);
    }
  };
  if constexpr (DEPTH > 1) read_all(Constant<DEPTH>());
  read_all(Constant<1>());
  return totals;
}

// Leaves in lane 0 the totals of the first `active` lanes. Each slot of `passed` is written once.
LUA_INLINE void fold_lanes(const Fold &fold, int lane, int lanes, int active, Totals &totals) {
  __shared__ Totals passed[REDUCE_THREADS];
  Totals *own = passed + threadIdx.y * blockDim.x + threadIdx.x;
#pragma unroll 1
  for (int half = lanes / 2; half > 0; half /= 2) {
    if (half <= lane && lane < active) *own = totals;
    __syncthreads();
    if (lane + half < active) totals = join(fold, totals, own[half * (ACROSS ? blockDim.x : 1)]);
    active = min(active, half);
  }
}

template <class Result, class Total>
LUA_INLINE Result finish(const Fold &fold, const Pass &pass, Total total) {
  if constexpr (SEARCHES) return total.position;
  else if constexpr (AVERAGES) return lua::convert<Result>((Total)((0.0 + total) / pass.length));
  else return lua::convert<Result>(pass.has_init ? fold.join((Total)pass.init, total) : total);
}

template <class Result, class... Arguments>
LUA_INLINE void reduce(const Pass &pass, const Space<0, KEPT_RANK> &kept,
                       const Space<KEPT_RANK, RANK> &reduced, const Fold &fold,
                       const View<Result, false> &result, const Arguments &...arguments) {
  // Blocks that run together read memory that lies together.
  const unsigned parts = pass.parts, groups = gridDim.x / parts;
  const Index part = ACROSS ? blockIdx.x / groups : blockIdx.x % parts;
  const Index group = ACROSS ? blockIdx.x % groups : blockIdx.x / parts;
  const Index output = group * (Index)pass.slots + (ACROSS ? threadIdx.x : threadIdx.y);
  const Index outputs = kept.count, items = pass.items, begin = part * (Index)pass.span;
  const Index end = min(begin + (Index)pass.span, items);
  const int lane = ACROSS ? threadIdx.y : threadIdx.x, lanes = pass.lanes;
  const int active = output < outputs ? min(end - begin, (Index)lanes) : 0;

  Point point = {};
  kept.locate(output, point);
  Totals totals = {};
  if (lane < active && pass.source) {
    const Totals *partials = pass.source + (ACROSS ? output : output * items);
    totals = fold_run(fold, begin + lane, end, lanes, [&](auto depth, Index item) {
      Totals all[depth.value];
#pragma unroll
      for (int i = 0; i < depth.value; i++)
        all[i] = partials[(item + i * lanes) * (ACROSS ? outputs : 1)];
      return join_pairwise<depth.value>(fold, all);
    });
  } else if (lane < active) {
    totals = fold_run(fold, begin + lane, end, lanes, [&](auto depth, Index item) {
      Point points[depth.value];
#pragma unroll
      for (int i = 0; i < depth.value; i++) reduced.locate(item + i * lanes, points[i] = point);
      return fold_batch<depth.value, WIDTH>(fold, arguments.template load<WIDTH>(points)...);
    });
    if constexpr (WIDTH > 1 && !ACROSS && RANK == KEPT_RANK + 1) {
      Point points[] = {point};
#pragma unroll 1
      for (int i = lane; part == 0 && i < reduced.tail; i += active) {
        points[0].at[PACKED_AXIS] = items * WIDTH + i;
        totals = join(fold, totals, fold_batch<1, 1>(fold, arguments.template load<1>(points)...));
      }
    }
  }

  fold_lanes(fold, lane, lanes, active, totals);
  if (lane > 0 || !active) return;
  if (pass.target) pass.target[ACROSS ? part * outputs + output : output * parts + part] = totals;
  else result.store(point, totals.items, [&](Total total) { return finish<Result>(fold, pass, total); });
}

} // namespace array
