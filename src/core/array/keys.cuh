// Turns the bits of any dtype into unsigned keys that have NumPy's order, and back. So one sorting
// kernel serves all the dtypes of a size.

#include "core/array/sort_shared.h"
#include "core/kernel/elements.cuh"

template <class Key> constexpr Key SIGN = (Key)1 << (8 * sizeof(Key) - 1);
template <class Key> constexpr Key GREATEST = (Key)-1;

struct Coder : Code {
  template <class Key> LUA_INLINE Key reversal() const { return descends ? GREATEST<Key> : 0; }

  // Flipping all the bits of negative floats, and the sign of others, puts them in order with NaNs
  // at both ends. Taking away the count of negative NaNs then wraps those round to the top.
  // Integers take the same steps with other constants, which spares each key a branch. So does a
  // descending order, whose keys have every bit flipped.
  template <class Key> LUA_INLINE Key flips(bool is_negative) const {
    const Key sign = kind == KIND_SIGNED || kind == KIND_FLOAT ? SIGN<Key> : 0;
    return is_negative && kind == KIND_FLOAT ? (Key)~reversal<Key>() : (Key)(sign ^ reversal<Key>());
  }

  template <class Key> LUA_INLINE Key turn() const {
    const Key negative_nans = kind == KIND_FLOAT ? SIGN<Key> - 1 - infinity : 0;
    return descends ? -negative_nans : negative_nans;
  }

  // Where `for_places`, the key need not be decoded, and what NumPy takes as equal gets one key:
  // both zeros, and all NaNs.
  template <bool for_places, class Key> LUA_INLINE Key encode(Key bits) const {
    if (sizeof(Key) == 1 && kind == KIND_BOOL) return (bits != 0) ^ reversal<Key>();
    if (for_places && kind == KIND_FLOAT) {
      const Key size = bits & ~SIGN<Key>;
      bits = size > (Key)infinity ? infinity + 1 : size ? bits : 0;
    }
    return (bits ^ flips<Key>(bits & SIGN<Key>)) - turn<Key>();
  }

  template <class Key> LUA_INLINE Key decode(Key key) const {
    key += turn<Key>();
    return key ^ flips<Key>(!((key ^ reversal<Key>()) & SIGN<Key>));
  }
};
