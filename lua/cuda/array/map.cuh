// The elementwise kernel. A thread takes DEPTH packs, a block apart so that a warp's accesses stay
// together, and loads them all before it stores any: the result may be one of the arguments.

namespace array {

constexpr int MAP_THREADS = 256;

template <int width, class Store, class... Batches>
LUA_INLINE void apply(const Function &function, const Point &point, int pack, Store store,
                      const Batches &...batches) {
  Function::Result results[width];
#pragma unroll
  for (int i = 0; i < width; i++) results[i] = function(batches.at(pack, i)...);
  store(point, results);
}

// `store(point, results)` writes the results of one pack.
template <class Store, class... Arguments>
LUA_INLINE void map(const Space<0, RANK> &space, const Function &function, Store store,
                    const Arguments &...arguments) {
  const Index count = space.count, first = (Index)blockIdx.x * (MAP_THREADS * DEPTH) + threadIdx.x;
  if (first < count) {
    Point points[DEPTH];
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
      space.locate(first + i * MAP_THREADS < count ? first + i * MAP_THREADS : first, points[i]);
    [&](const auto &...batches) {
#pragma unroll
      for (int i = 0; i < DEPTH; i++)
        if (first + i * MAP_THREADS < count) apply<WIDTH>(function, points[i], i, store, batches...);
    }(arguments.template load<WIDTH>(points)...);
  } else if constexpr (WIDTH > 1 && RANK == 1) {
    const Point points[] = {{count * WIDTH + (first - count)}};
    if (first - count < space.tail)
      apply<1>(function, points[0], 0, store, arguments.template load<1>(points)...);
  }
}

} // namespace array
