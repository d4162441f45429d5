// Steps that the compiler would merge with their neighbours, as in -(-x). That changes no number,
// but it does change the bits of a NaN. It does not look into assembly.

namespace sealed {

ARRAY_INLINE float negate(float x) {
  unsigned bits = __float_as_uint(x);
  asm("xor.b32 %0, %0, 0x80000000;" : "+r"(bits));
  return __uint_as_float(bits);
}

ARRAY_INLINE double negate(double x) {
  long long bits = __double_as_longlong(x);
  asm("xor.b64 %0, %0, 0x8000000000000000;" : "+l"(bits));
  return __longlong_as_double(bits);
}

ARRAY_INLINE float magnitude(float x) {
  unsigned bits = __float_as_uint(x);
  asm("and.b32 %0, %0, 0x7fffffff;" : "+r"(bits));
  return __uint_as_float(bits);
}

ARRAY_INLINE double magnitude(double x) {
  long long bits = __double_as_longlong(x);
  asm("and.b64 %0, %0, 0x7fffffffffffffff;" : "+l"(bits));
  return __longlong_as_double(bits);
}

ARRAY_INLINE double widen(float x) {
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
  return wide;
}

} // namespace sealed
