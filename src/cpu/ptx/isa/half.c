/* Arithmetic on half and bfloat16 values, alone or in pairs. It is done in double, then rounded. */
#include "cpu/ptx/isa/decoder.h"
#include "cpu/ptx/isa/floats.h"

typedef enum Arithmetic {
  ADD,
  SUBTRACT,
  MULTIPLY,
  FUSE,
  NEGATE,
  ABSOLUTE,
  MIN,
  MAX,
  TANH,
  EXP2
} Arithmetic;
enum {
  ARITHMETIC = 15,
  FLUSHES = 16,
  SATURATES = 32,
  RECTIFIES = 64,
  KEEPS_NAN = 128,
  XOR_SIGN = 256
};

/* An inexact sum is made odd, so that the second rounding cannot mistake it for a tie. */
static double sum_to_odd(double left, double right) {
  double sum = left + right, rebuilt = sum - left;
  double error = (left - (sum - rebuilt)) + (right - rebuilt);
  if (!isfinite(sum) || error == 0 || (f64_bits(sum) & 1)) return sum;
  return nextafter(sum, error * INFINITY);
}

static double extreme(uint32_t variant, double a, double b) {
  if (variant & XOR_SIGN)
    return copysign(extreme(variant - XOR_SIGN, fabs(a), fabs(b)),
                    !signbit(a) == !signbit(b) ? 1 : -1);
  if (isnan(a) || isnan(b)) return variant & KEEPS_NAN ? NAN : isnan(a) ? b : a;
  bool is_less = a < b || (a == b && signbit(a));
  return is_less == ((variant & ARITHMETIC) == MIN) ? a : b;
}

static double calculate(uint32_t variant, double a, double b, double c) {
  switch (variant & ARITHMETIC) {
  case ADD: return sum_to_odd(a, b);
  case SUBTRACT: return sum_to_odd(a, -b);
  case MULTIPLY: return a * b;
  case FUSE: return sum_to_odd(a * b, c);
  case NEGATE: return -a;
  case ABSOLUTE: return fabs(a);
  case TANH: return tanh(a);
  case EXP2: return exp2(a);
  default: return extreme(variant, a, b);
  }
}

static bool is_f16(Shape shape) { return shape.type == F16 || shape.type == F16X2; }

static Value flushed(Shape shape, Value bits) {
  Value exponent = is_f16(shape) ? 0x7c00 : 0x7f80;
  return (shape.variant & FLUSHES) && !(bits & exponent) ? bits & 0x8000 : bits & 0xffff;
}

static Value one_half(Shape shape, Value a, Value b, Value c) {
  double result = calculate(shape.variant, narrow_value(shape.type, flushed(shape, a)),
                            narrow_value(shape.type, flushed(shape, b)),
                            narrow_value(shape.type, flushed(shape, c)));
  if (shape.variant & SATURATES) result = result >= 1 ? 1 : result > 0 ? result : 0;
  if ((shape.variant & RECTIFIES) && result <= 0) result = 0;
  /* As in single precision, what is too small is judged as if exponents had no limit. */
  if ((shape.variant & FLUSHES) && fabs(result) < (is_f16(shape) ? 0x1p-14 - 0x1p-26 : 0x1p-126))
    result = copysign(0, result);
  return narrow_bits(shape.type, result, TO_NEAREST);
}

OPERATION(halves) {
  Value upper = shape.bits == 32 ? one_half(shape, a >> 16, b >> 16, c >> 16) : 0;
  return upper << 16 | one_half(shape, a, b, c);
}

static void decode_half(Loader *loader, const Form *form) {
  Type type = word_type(loader, form->types);
  uint32_t variant = form->variant, arithmetic = variant & ARITHMETIC;
  if (arithmetic <= FUSE) word_take(loader, "rn");
  if (word_take(loader, "ftz")) variant |= FLUSHES;
  if (arithmetic <= FUSE && word_take(loader, "sat")) variant |= SATURATES;
  if (arithmetic == FUSE && word_take(loader, "relu")) variant |= RECTIFIES;
  if ((arithmetic == MIN || arithmetic == MAX) && word_take(loader, "NaN")) variant |= KEEPS_NAN;
  Operand operands[4];
  operand_all(loader, form->operands, type, operands);
  emit_operation(loader, halves, type_shape(type, variant), operands);
}

const Form HALF_FORMS[] = {
    {"add", HALF_TYPES, "ttt", NULL, ADD, decode_half},
    {"sub", HALF_TYPES, "ttt", NULL, SUBTRACT, decode_half},
    {"mul", HALF_TYPES, "ttt", NULL, MULTIPLY, decode_half},
    {"fma", HALF_TYPES, "tttt", NULL, FUSE, decode_half},
    {"neg", HALF_TYPES, "tt", NULL, NEGATE, decode_half},
    {"abs", HALF_TYPES, "tt", NULL, ABSOLUTE, decode_half},
    {"min.xorsign.abs", HALF_TYPES, "ttt", NULL, MIN | XOR_SIGN, decode_half},
    {"max.xorsign.abs", HALF_TYPES, "ttt", NULL, MAX | XOR_SIGN, decode_half},
    {"min", HALF_TYPES, "ttt", NULL, MIN, decode_half},
    {"max", HALF_TYPES, "ttt", NULL, MAX, decode_half},
    {"tanh.approx", HALF_TYPES, "tt", NULL, TANH, decode_half},
    {"ex2.approx", HALF_TYPES, "tt", NULL, EXP2, decode_half},
    {0},
};
