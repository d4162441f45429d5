// Feeds the elements of an expression to the scans of scan.cuh. The last axis is along the lines.

#define INLINE_LAMBDA __attribute__((always_inline))

namespace array {

// Past the end of the lines or of one line it takes the last again, so no pack needs a branch.
// Whatever else the kernel stores for such a pack is the same again, too.
ARRAY_INLINE Point find_point(const Axes &axes, Index line, Index start) {
  const Index length = axes.of[RANK - 1].length;
  Point point;
  locate(line, axes.of, 0, RANK - 1, point.at);
  point.at[RANK - 1] = min(start, (length - 1) & -WIDTH);
  point.count = min(length - point.at[RANK - 1], (Index)WIDTH);
  return point;
}

// `compute` gives the packs of a batch, and `fetch_ahead` prefetches for the elements from a point.
template <class In, int SCAN_DEPTH, class Out, class Compute, class Fetch>
ARRAY_INLINE void feed_scan(const Axes &axes, const Lines &lines, Out *target, Compute compute,
                            Fetch fetch_ahead) {
  const auto read = [&](const Stretch &stretch, auto &packs) INLINE_LAMBDA {
    constexpr int COUNT = sizeof packs / sizeof *packs;
    static_assert(COUNT % DEPTH == 0, "a stretch is whole batches");
    const Index line = min(stretch.line, lines.count - 1);
#pragma unroll
    for (int first = 0; first < COUNT; first += DEPTH) {
      Batch batch;
#pragma unroll
      for (int i = 0; i < DEPTH; i++) {
        batch.points[i] = find_point(axes, line, (Index)stretch.start + (first + i) * stretch.step);
        batch.is_own[i] = true;
      }
      compute(batch, packs + first);
    }
  };
#if RUNS_ACROSS
  scan_columns<In, DEPTH, (SCAN_DEPTH > 1)>(lines, target, read);
#else
  scan_rows<In, SCAN_DEPTH>(lines, target, read, [&](int64 line, int64 start, int count) {
    fetch_ahead(find_point(axes, line, start), count);
  });
#endif
}

} // namespace array
