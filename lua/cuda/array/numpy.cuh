// NumPy's arithmetic, where it takes more than a C++ operator. Both operands have one type.

namespace numpy {

template <class T> constexpr bool is_float = (T)0.5 != 0;
template <class T> constexpr bool is_signed = (T)-1 < 0;

// An integer divided by zero gives zero.
template <class T> LUA_INLINE T modulo(T a, T b) {
  if constexpr (is_float<T>) {
    const T rest = lua::float_modulo(a, b);
    return rest == 0 ? copysign((T)0, b) : rest;
  } else if constexpr (is_signed<T>) {
    return b == 0 ? 0 : lua::modulo(a, b);
  } else {
    return b == 0 ? 0 : a % b;
  }
}

// For floats this agrees with `modulo`, which floor(a / b) does not: 1 // 0.1 is 9.
template <class T> LUA_INLINE T floor_divide(T a, T b) {
  if constexpr (is_float<T>) {
    const T rest = fmod(a, b);
    const T nearly = (a - rest) / b - (rest != 0 && (b < 0) != (rest < 0));
    if (b == 0) return a / b;
    if (nearly == 0) return copysign((T)0, a / b);
    return floor(nearly) + (nearly - floor(nearly) > (T)0.5);
  } else if constexpr (is_signed<T>) {
    return b == 0 ? 0 : lua::floor_divide(a, b);
  } else {
    return b == 0 ? 0 : a / b;
  }
}

// An integer's exponent is not negative.
template <class T> LUA_INLINE T power(T base, T exponent) {
  if constexpr (is_float<T>) {
    return lua::power(base, exponent);
  } else {
    lua::bits64 product = 1, square = base;
    for (lua::bits64 rest = exponent; rest; rest /= 2, square *= square)
      if (rest % 2) product *= square;
    return product;
  }
}

// Rounding a float32 result gives the same bits, in four times the instructions.
#define NUMPY_HALF(name, instruction)                                                              \
  LUA_INLINE lua::float16 name(lua::float16 a, lua::float16 b) {                                   \
    asm(instruction ".rn.f16 %0, %0, %1;" : "+h"(a.bits) : "h"(b.bits));                           \
    return a;                                                                                      \
  }
NUMPY_HALF(add, "add")
NUMPY_HALF(subtract, "sub")
NUMPY_HALF(multiply, "mul")
#undef NUMPY_HALF

// To a fractional power, -0 and -inf give what 0 and inf do.
template <class T> LUA_INLINE T root_base(T x) { return x == 0 || isinf(x) ? fabs(x) : x; }

// A NaN on either side wins, and of two equal values the second.
template <class T> LUA_INLINE T minimum(T a, T b) { return a < b || a != a ? a : b; }
template <class T> LUA_INLINE T maximum(T a, T b) { return a > b || a != a ? a : b; }

// Whether an integer type holds the value exactly.
template <class To, class From> LUA_INLINE bool fits(From x) {
  const To converted = lua::convert<To>(x);
  return (From)converted == x && (converted < 0) == (x < 0);
}
template <class To> LUA_INLINE bool fits(lua::float16 x) { return fits<To>((float)x); }
template <class To> LUA_INLINE bool fits(lua::bfloat16 x) { return fits<To>((float)x); }

// CUDA's may be a unit too large, which beside the greatest float is infinity.
template <class T> LUA_INLINE T hypotenuse(T a, T b) {
  const T negligible = 0x1p-27;
  a = fabs(a), b = fabs(b);
  return b < a * negligible ? a : a < b * negligible ? b : hypot(a, b);
}

template <class T> LUA_INLINE T log_add_exp(T a, T b) {
  return a == b ? a + (T)0.6931471805599453 : maximum(a, b) + log1p(exp(-fabs(a - b)));
}

// A float as an integer. These three take the half types as they are, since a conversion keeps
// neither the sign of a NaN nor the distance between neighbours.
template <class T> constexpr lua::bits64 SIGN_BIT = 1ull << (8 * sizeof(T) - 1);

template <class T> LUA_INLINE lua::bits64 bits_of(T x) {
  lua::bits64 bits = 0;
  memcpy(&bits, &x, sizeof x);
  return bits;
}

template <class T> LUA_INLINE T with_bits(T x, lua::bits64 bits) {
  memcpy(&x, &bits, sizeof x);
  return x;
}

template <class T> LUA_INLINE bool sign_bit(T x) { return bits_of(x) & SIGN_BIT<T>; }

template <class T> LUA_INLINE T copy_sign(T x, T y) {
  return with_bits(x, (bits_of(x) & ~SIGN_BIT<T>) | (bits_of(y) & SIGN_BIT<T>));
}

template <class T> LUA_INLINE T next_after(T x, T toward) {
  const auto from = +x, to = +toward;
  if (from != from) return x;
  if (to != to || from == to) return toward;
  if (from == 0) return copy_sign(with_bits(x, 1), toward);
  return with_bits(x, bits_of(x) + ((from < to) == (from > 0) ? 1 : -1));
}

// A negative distance counts as one past the type's width.
template <class T> LUA_INLINE T shift_left(T a, T distance) {
  return (lua::bits64)distance < 8 * sizeof(T) ? (lua::bits64)a << distance : 0;
}

template <class T> LUA_INLINE T shift_right(T a, T distance) {
  return (lua::bits64)distance < 8 * sizeof(T) ? a >> distance : -(a < 0);
}

// -1, 0 or 1, for a signed integer and a uint64 in either order: no type holds both exactly.
template <class A, class B> LUA_INLINE int order(A a, B b) {
  if (a < 0 || b < 0) return a < 0 ? -1 : 1;
  return ((lua::bits64)a > (lua::bits64)b) - ((lua::bits64)a < (lua::bits64)b);
}

} // namespace numpy
