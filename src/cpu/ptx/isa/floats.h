/* Floating-point values as a register's bits. */
#pragma once

#include <math.h>
#include <string.h>

#include "cpu/ptx/program.h"

#define F32_NAN ((Value)0x7fffffff)
#define F64_NAN ((Value)0xfff8000000000000)
#define F64_QUIET ((Value)1 << 51)

/* In the order of ROUNDINGS and INTEGER_ROUNDINGS. */
typedef enum Rounding { TO_NEAREST, TO_ZERO, DOWNWARD, UPWARD } Rounding;
#define ROUNDINGS "rn rz rm rp"
#define INTEGER_ROUNDINGS "rni rzi rmi rpi"

static inline float as_f32(Value bits) {
  uint32_t low = (uint32_t)bits;
  float value;
  memcpy(&value, &low, sizeof value);
  return value;
}

static inline double as_f64(Value bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline Value f32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline Value f64_bits(double value) {
  Value bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

/* A GPU's single-precision arithmetic has one NaN. */
static inline Value f32_result(float value) {
  uint32_t bits = (uint32_t)f32_bits(value);
  return (int32_t)(bits & 0x7fffffff) > 0x7f800000 ? (uint32_t)F32_NAN : bits;
}

/* narrow.c: F16, BF16 and TF32. */
double narrow_value(Type type, Value bits);
Value narrow_bits(Type type, double value, Rounding rounding);
