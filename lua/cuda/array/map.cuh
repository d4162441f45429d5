// The elementwise kernel. A thread takes DEPTH packs, a block apart so that a warp's accesses stay
// together, and loads them all before it stores any: the result may be one of the arguments.

namespace array {

constexpr int MAP_THREADS = 256, TILE = 32;

template <int width, class Store, class... Batches>
LUA_INLINE void apply(const Function &function, const Point &point, int pack, Store store,
                      const Batches &...batches) {
  Function::Result results[width];
#pragma unroll
  for (int i = 0; i < width; i++) results[i] = function(batches.at(pack, i)...);
  store(point, results);
}

// Finds the thread's packs, and returns how many are inside the space. The others repeat the first.
LUA_INLINE int find_packs(const Space<0, RANK> &space, Point (&points)[DEPTH]) {
  const Index first = (Index)blockIdx.x * (MAP_THREADS * DEPTH) + threadIdx.x;
  int inside = 0;
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    const bool is_inside = first + i * MAP_THREADS < (Index)space.count;
    space.locate(is_inside ? first + i * MAP_THREADS : first, points[i]);
    inside += is_inside;
  }
  return inside;
}

// The same in a tile. A warp takes 4 rows by 8 columns, so it uses whole sectors of memory in both
// directions, with the help of the next warp.
template <int rank>
LUA_INLINE int find_in_tile(const Space<0, rank> &space, Point (&points)[DEPTH]) {
  constexpr int STEP = TILE / DEPTH;
  Point first;
  space.locate(blockIdx.x, first);
  const Index row = first.at[rank - 2] = first.at[rank - 2] * TILE + threadIdx.x / STEP;
  const Index column = first.at[rank - 1] = first.at[rank - 1] * TILE + threadIdx.x % STEP;
  int inside = 0;
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    const bool is_inside = row < (Index)space.rows && column + i * STEP < (Index)space.columns;
    points[i] = first;
    if (is_inside) points[i].at[rank - 1] += i * STEP;
    inside += is_inside;
  }
  return inside;
}

// `store(point, results)` writes the results of one pack.
template <class Store, class... Arguments>
LUA_INLINE void map(const Space<0, RANK> &space, const Function &function, Store store,
                    const Arguments &...arguments) {
  Point points[DEPTH];
  int inside;
  if constexpr (IS_TILED) inside = find_in_tile(space, points);
  else inside = find_packs(space, points);
  if (inside > 0) {
    [&](const auto &...batches) {
#pragma unroll
      for (int i = 0; i < DEPTH; i++)
        if (i < inside) apply<WIDTH>(function, points[i], i, store, batches...);
    }(arguments.template load<WIDTH>(points)...);
  } else if constexpr (WIDTH > 1 && RANK == 1) {
    // The threads after the last pack take one element of the tail each.
    const Index packed = (Index)space.count * WIDTH, extra = (points[0].at[0] - packed) / WIDTH;
    points[0].at[0] = packed + extra;
    if (extra < space.tail)
      apply<1>(function, points[0], 0, store, arguments.template load<1>(points)...);
  }
}

} // namespace array
