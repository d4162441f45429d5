/* The table of dtypes, and conversions between elements and C numbers. */
#include "core/base/dtype.h"

#include <math.h>
#include <string.h>

const DtypeInfo DTYPES[DTYPE_COUNT] = {
    [DTYPE_BOOL] = {"bool", "bool", "bool", KIND_BOOL, 1, 0, 1},
    [DTYPE_INT8] = {"int8", "signed char", "signed char", KIND_SIGNED, 1, INT8_MIN, INT8_MAX},
    [DTYPE_INT16] = {"int16", "short", "short", KIND_SIGNED, 2, INT16_MIN, INT16_MAX},
    [DTYPE_INT32] = {"int32", "int", "int", KIND_SIGNED, 4, INT32_MIN, INT32_MAX},
    [DTYPE_INT64] = {"int64", "long long", "long long", KIND_SIGNED, 8, INT64_MIN, INT64_MAX},
    [DTYPE_UINT8] = {"uint8", "unsigned char", "unsigned char", KIND_UNSIGNED, 1, 0, UINT8_MAX},
    [DTYPE_UINT16] = {"uint16", "unsigned short", "unsigned short", KIND_UNSIGNED, 2, 0,
                      UINT16_MAX},
    [DTYPE_UINT32] = {"uint32", "unsigned int", "unsigned int", KIND_UNSIGNED, 4, 0, UINT32_MAX},
    [DTYPE_UINT64] = {"uint64", "unsigned long long", "unsigned long long", KIND_UNSIGNED, 8,
                      INT64_MIN, INT64_MAX},
    [DTYPE_FLOAT16] = {"float16", "__half", "lua::float16", KIND_FLOAT, 2, 0, 0},
    [DTYPE_BFLOAT16] = {"bfloat16", "__nv_bfloat16", "lua::bfloat16", KIND_FLOAT, 2, 0, 0},
    [DTYPE_FLOAT32] = {"float32", "float", "float", KIND_FLOAT, 4, 0, 0},
    [DTYPE_FLOAT64] = {"float64", "double", "double", KIND_FLOAT, 8, 0, 0},
};

/* Devices are little-endian, so an element's bytes are the low bytes of a wider number. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "luacuda needs a little-endian host");

bool dtype_from_name(const char *name, Dtype *dtype) {
  for (int i = DTYPE_COUNT - 1; i >= 0; i--) {
    if (name[0] != DTYPES[i].name[0] || strcmp(name, DTYPES[i].name) != 0) continue;
    *dtype = (Dtype)i;
    return true;
  }
  return false;
}

typedef struct HalfFormat {
  int fraction_bits, bias;
} HalfFormat;

enum { HALF_SIGN = 0x8000 };

static HalfFormat half_format(Dtype dtype) {
  return dtype == DTYPE_FLOAT16 ? (HalfFormat){10, 15} : (HalfFormat){7, 127};
}

static int half_infinity(HalfFormat format) {
  return (2 * format.bias + 1) << format.fraction_bits;
}

/* Straight from the double: going through a float would round twice. */
static int half_from_double(HalfFormat format, double value) {
  int sign = signbit(value) ? HALF_SIGN : 0, infinity = half_infinity(format);
  if (isnan(value)) return sign | infinity | 1 << (format.fraction_bits - 1);
  int exponent = ilogb(fmax(fabs(value), ldexp(1, 1 - format.bias)));
  if (exponent > format.bias) return sign | infinity;
  /* The leading bit, and any carry out of the fraction, add to the exponent field. */
  int significand = (int)nearbyint(ldexp(fabs(value), format.fraction_bits - exponent));
  return sign | (((exponent + format.bias - 1) << format.fraction_bits) + significand);
}

static double half_to_double(HalfFormat format, int bits) {
  int magnitude = bits & ~HALF_SIGN, infinity = half_infinity(format);
  int field = magnitude >> format.fraction_bits ?: 1;
  double value = ldexp(magnitude - ((field - 1) << format.fraction_bits),
                       field - format.bias - format.fraction_bits);
  if (magnitude >= infinity) value = magnitude == infinity ? INFINITY : NAN;
  return bits & HALF_SIGN ? -value : value;
}

void dtype_store_integer(Dtype dtype, void *element, int64_t value) {
  switch (DTYPES[dtype].size) {
  case 1: memcpy(element, &value, 1); break;
  case 2: memcpy(element, &value, 2); break;
  case 4: memcpy(element, &value, 4); break;
  default: memcpy(element, &value, 8);
  }
}

int64_t dtype_load_integer(Dtype dtype, const void *element) {
  uint64_t bits = 0;
  memcpy(&bits, element, DTYPES[dtype].size);
  if (dtype == DTYPE_BOOL) return bits != 0;
  uint64_t sign = DTYPES[dtype].kind == KIND_SIGNED ? (uint64_t)DTYPES[dtype].greatest + 1 : 0;
  return (int64_t)((bits ^ sign) - sign);
}

void dtype_store_float(Dtype dtype, void *element, double value) {
  if (dtype == DTYPE_FLOAT64)
    memcpy(element, &value, sizeof value);
  else if (dtype == DTYPE_FLOAT32)
    memcpy(element, &(float){(float)value}, sizeof(float));
  else
    dtype_store_integer(DTYPE_UINT16, element, half_from_double(half_format(dtype), value));
}

double dtype_load_float(Dtype dtype, const void *element) {
  if (dtype == DTYPE_FLOAT64) {
    double value;
    memcpy(&value, element, sizeof value);
    return value;
  }
  if (dtype == DTYPE_FLOAT32) {
    float value;
    memcpy(&value, element, sizeof value);
    return value;
  }
  return half_to_double(half_format(dtype), (int)dtype_load_integer(DTYPE_UINT16, element));
}
