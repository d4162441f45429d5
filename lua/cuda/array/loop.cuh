// How the kernels of array math reach their operands; src/core/array/loop.h plans it, and has the same
// layouts. Index and the constants of the Form are defined before this text.

namespace array {

template <int number> struct Constant {
  static constexpr int value = number;
};

// Counts elements along each axis.
struct Point {
  Index at[RANK];
};

struct Axis {
  long long length;
  unsigned multiplier, shift;

  LUA_INLINE int divide(int n) const { return (__umulhi(n, multiplier) + n) >> shift; }
  LUA_INLINE long long divide(long long n) const { return (unsigned long long)n / length; }
};

// The axes from `first` up to `end`.
template <int first, int end> struct Space {
  long long count, tail, rows, columns;
  Axis axes[end - first];

  // Moves the point to the start of a pack.
  LUA_INLINE void locate(Index pack, Point &point) const {
#pragma unroll
    for (int axis = end - 1; axis >= first; axis--) {
      const Index rest = axis > first ? axes[axis - first].divide(pack) : 0;
      point.at[axis] = pack - rest * (Index)axes[axis - first].length;
      if (axis == PACKED_AXIS) point.at[axis] *= WIDTH;
      pack = rest;
    }
  }
};

struct Strides {
  long long along[RANK];

  LUA_INLINE Index offset(const Point &point) const {
    Index sum = 0;
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) sum += point.at[axis] * (Index)along[axis];
    return sum;
  }
};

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

// Any byte but 0 is true, though C++ expects only 1.
template <class T> struct Stored {
  typedef T type;
};
template <> struct Stored<bool> {
  typedef unsigned char type;
};

template <class T, int width> union Pack {
  typedef Bytes<sizeof(T) * width> Whole;
  Whole whole;
  typename Stored<T>::type items[width];
};

// What an operand's `load` gives: its values for `depth` packs. A pack of one stands for any width.
template <class T, int depth, int width> struct Batch {
  Pack<T, width> packs[depth];
  LUA_INLINE T at(int pack, int item) const { return packs[pack].items[width > 1 ? item : 0]; }
};

template <class T, bool is_packed> struct View {
  T *data;
  Strides strides;

  template <int width, int depth> LUA_INLINE auto load(const Point (&points)[depth]) const {
    Batch<T, depth, is_packed ? width : 1> batch;
    typedef typename Pack<T, is_packed ? width : 1>::Whole Whole;
#pragma unroll
    for (int i = 0; i < depth; i++)
      batch.packs[i].whole = *(const Whole *)(data + strides.offset(points[i]));
    return batch;
  }

  // Stores pick(value) for each of the values.
  template <class Value, int width, class Pick>
  LUA_INLINE void store(const Point &point, const Value (&values)[width], Pick pick) const {
    T *first = data + strides.offset(point);
    Pack<T, width> pack;
#pragma unroll
    for (int i = 0; i < width; i++) {
      if constexpr (is_packed) pack.items[i] = pick(values[i]);
      else first[i * (Index)strides.along[PACKED_AXIS]] = pick(values[i]);
    }
    if constexpr (is_packed) *(decltype(pack.whole) *)first = pack.whole;
  }
};

template <class T> struct alignas(8) Scalar {
  T value;

  template <int width> LUA_INLINE Scalar load(const Point *) const { return *this; }
  LUA_INLINE T at(int, int) const { return value; }
};

} // namespace array
