// The share of one thread in a kernel with no reduction. It loads all its packs before it stores
// any: a result may be one of the inputs.

namespace array {

#if IS_TILED

// A warp takes 4 rows by 8 columns, so it uses whole sectors of memory in both directions, with the
// help of the next warp.
ARRAY_INLINE Batch find_batch(const Axes &axes, const Spread &spread) {
  constexpr int STEP = TILE / DEPTH;
  Point first;
  locate<Index>(blockIdx.x, axes.of, 0, RANK, first.at);
  const Index row = first.at[RANK - 2] = first.at[RANK - 2] * TILE + threadIdx.x / STEP;
  const Index column = first.at[RANK - 1] = first.at[RANK - 1] * TILE + threadIdx.x % STEP;
  Batch batch;
  batch.inside = 0;
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    const bool is_inside = row < (Index)spread.rows && column + i * STEP < (Index)spread.columns;
    batch.points[i] = first;
    if (is_inside) batch.points[i].at[RANK - 1] += i * STEP;
    batch.inside += is_inside;
  }
  return batch;
}

#else

// The packs are a block apart, so that a warp's accesses stay together.
ARRAY_INLINE Batch find_batch(const Axes &axes, const Spread &spread) {
  const Index first = ((Index)blockIdx.x * (MAP_THREADS * DEPTH) + threadIdx.x) * WIDTH;
  Batch batch;
  batch.inside = 0;
#pragma unroll
  for (int i = 0; i < DEPTH; i++) {
    const Index number = first + i * (MAP_THREADS * WIDTH);
    const bool is_inside = number < (Index)spread.count;
    Point &point = batch.points[i];
    locate(is_inside ? number : first, axes.of, 0, RANK, point.at);
    const Index left = (Index)spread.columns - point.at[RANK - 1];
    point.count = left < WIDTH ? left : WIDTH;
    batch.inside += is_inside;
  }
  return batch;
}

#endif

} // namespace array
