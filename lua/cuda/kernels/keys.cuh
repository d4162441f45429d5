// Turns the bits of any dtype into unsigned keys that have NumPy's order, and back. So one sorting
// kernel serves all the dtypes of a size.

#include "cuda/kernels/elements.cuh"

// As in src/core/dtype.h and src/core/sort.c.
enum Kind : unsigned { BOOL, SIGNED, UNSIGNED, FLOAT };

template <class Key> constexpr Key SIGN = (Key)1 << (8 * sizeof(Key) - 1);
template <class Key> constexpr Key GREATEST = (Key)-1;

struct Code {
  uint64 infinity;
  Kind kind;

  // Flipping the bits of floats puts them in order, with NaNs at both ends. Taking away the count
  // of negative NaNs then wraps those round to the top.
  template <class Key> LUA_INLINE Key negative_nans() const { return SIGN<Key> - 1 - infinity; }

  // Where `for_places`, the key need not be decoded, and what NumPy takes as equal gets one key:
  // both zeros, and all NaNs.
  template <bool for_places, class Key> LUA_INLINE Key encode(Key bits) const {
    if (kind == BOOL) return bits != 0;
    if (kind != FLOAT) return kind == SIGNED ? bits ^ SIGN<Key> : bits;
    const bool is_negative = bits & SIGN<Key>;
    if (!for_places) return (is_negative ? ~bits : bits ^ SIGN<Key>)-negative_nans<Key>();
    const Key size = bits & ~SIGN<Key>;
    return size > (Key)infinity ? GREATEST<Key> : is_negative ? SIGN<Key> - size : SIGN<Key> + size;
  }

  template <class Key> LUA_INLINE Key decode(Key key) const {
    if (kind != FLOAT) return kind == SIGNED ? key ^ SIGN<Key> : key;
    key += negative_nans<Key>();
    return key & SIGN<Key> ? key ^ SIGN<Key> : ~key;
  }
};

struct Rows {
  Code code;
  int64 count, length;
};
