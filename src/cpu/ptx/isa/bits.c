/* Logic, shifts and bit fields. */
#include "cpu/ptx/isa/decoder.h"

static inline Value at_most(Value value, Value limit) { return value < limit ? value : limit; }

VECTOR_OPERATION(bit_and) { return a & b; }
VECTOR_OPERATION(bit_or) { return a | b; }
VECTOR_OPERATION(bit_xor) { return a ^ b; }
VECTOR_OPERATION(bit_not) { return ~a; }
OPERATION(is_zero) { return !(a & shape.mask); }

VECTOR_OPERATION(shift_left) { return (a << (b & 63)) & -(Value)((b & UINT32_MAX) < 64); }

VECTOR_OPERATION(shift_right) {
  Value fill = -(Value)((a & shape.sign) != 0);
  return ((((a ^ fill) & shape.mask) >> (b & 63)) & -(Value)((b & UINT32_MAX) < 64)) ^ fill;
}

enum { CLAMPS = 1 };

static inline Value position_of(Shape shape, Value value) {
  return at_most(value & (shape.variant & CLAMPS ? UINT32_MAX : 31), 32);
}

VECTOR_OPERATION(funnel_left) {
  return (b << 32 | (a & UINT32_MAX)) << position_of(shape, c) >> 32;
}
VECTOR_OPERATION(funnel_right) { return (b << 32 | (a & UINT32_MAX)) >> position_of(shape, c); }
OPERATION(make_mask) { return low_bits(position_of(shape, b)) << position_of(shape, a); }

OPERATION(extend_field) {
  Value mask = low_bits(position_of(shape, b));
  return extend((Shape){.mask = mask, .sign = shape.sign && mask ? mask / 2 + 1 : 0}, a);
}

OPERATION(count_ones) { return (Value)__builtin_popcountll(a & shape.mask); }

static Value bit_length(Value value) { return value ? 64 - (Value)__builtin_clzll(value) : 0; }

OPERATION(count_leading_zeros) { return shape.bits - bit_length(a & shape.mask); }

OPERATION(find_top_bit) {
  Value length = bit_length((a & shape.sign ? ~a : a) & shape.mask);
  return length && shape.variant ? shape.bits - length : length - 1;
}

OPERATION(reverse) {
  a = __builtin_bswap64(a);
  a = (a & 0x0f0f0f0f0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f0f0f0f0f);
  a = (a & 0x3333333333333333) << 2 | (a >> 2 & 0x3333333333333333);
  a = (a & 0x5555555555555555) << 1 | (a >> 1 & 0x5555555555555555);
  return a >> (64 - shape.bits);
}

OPERATION(find_nth_one) {
  int64_t offset = (int32_t)c, step = offset < 0 ? -1 : 1;
  if (offset == 0) return (uint32_t)b < 32 && (a >> (uint32_t)b & 1) ? b : UINT32_MAX;
  for (int64_t at = (uint32_t)b; at >= 0 && at < 32; at += step)
    if ((a >> at & 1) && (offset -= step) == 0) return (Value)at;
  return UINT32_MAX;
}

OPERATION(extract_field) {
  Value start = b & 0xff, length = c & 0xff;
  if (!length) return 0;
  Value mask = low_bits(length), field = shift_right_lane(shape, a, start, 0);
  return extend((Shape){.mask = mask, .sign = shape.sign ? mask / 2 + 1 : 0}, field);
}

OPERATION(field_mask) { return shift_left_lane(shape, low_bits(b & 0xff), a & 0xff, 0); }
OPERATION(field_bits) { return shift_left_lane(shape, a, b & 0xff, 0); }
VECTOR_OPERATION(merge) { return (a & c) | (b & ~c); }

static void decode_insert(Loader *loader, const Form *form) {
  Type type = word_type(loader, form->types);
  Shape shape = type_shape(type, 0);
  Operand operands[4];
  operand_all(loader, "tttu", type, operands);
  Operand mask = emit_value(loader, field_mask, shape, operands[3], operand_source(loader, U32), 0);
  Operand field = emit_value(loader, field_bits, shape, operands[1], operands[3], 0);
  emit_compute(loader, merge, shape, operands[0], field, operands[2], mask);
}

OPERATION(look_up) {
  Value result = 0;
  for (uint32_t row = 0; row < 8; row++)
    if (shape.variant >> row & 1)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

static void decode_look_up(Loader *loader, const Form *form) {
  Operand operands[4];
  operand_all(loader, "tttt", word_type(loader, form->types), operands);
  emit_operation(loader, look_up, type_shape(B32, operand_integer(loader) & 0xff), operands);
}

OPERATION(permute) {
  Value bytes = b << 32 | (a & UINT32_MAX), result = 0;
  for (uint32_t i = 0; i < 4; i++, c >>= 4) {
    Value byte = bytes >> (c & 7) * 8 & 0xff;
    result |= (c & 8 ? (byte >> 7) * 0xff : byte) << i * 8;
  }
  return result;
}

/* The selectors that each named mode stands for, by the low two bits of c. */
#define PERMUTE_MODES "f4e b4e rc8 ecl ecr rc16"
static const uint16_t PERMUTE_SELECTORS[][4] = {
    {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
    {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
    {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};

OPERATION(permute_by_mode) {
  return permute_lane(shape, a, b, PERMUTE_SELECTORS[shape.variant][c & 3]);
}

static void decode_permute(Loader *loader, const Form *form) {
  int mode = word_choice(loader, PERMUTE_MODES);
  Operand operands[4];
  operand_all(loader, "tttt", word_type(loader, form->types), operands);
  emit_operation(loader, mode < 0 ? permute : permute_by_mode, type_shape(B32, (uint32_t)mode),
                 operands);
}

Operand emit_not(Loader *loader, Operand a) {
  return emit_value(loader, bit_not, type_shape(B64, 0), a, 0, 0);
}

#define LOGIC_TYPES (BIT_TYPES | ONLY(PRED))

const Form BIT_FORMS[] = {
    {"and", LOGIC_TYPES, "ttt", bit_and},
    {"or", LOGIC_TYPES, "ttt", bit_or},
    {"xor", LOGIC_TYPES, "ttt", bit_xor},
    {"not", LOGIC_TYPES, "tt", bit_not},
    {"cnot", BIT_TYPES, "tt", is_zero},
    {"shl", BIT_TYPES, "ttu", shift_left},
    {"shr", BIT_TYPES | INTEGER_TYPES, "ttu", shift_right},
    {"shf.l.wrap", ONLY(B32), "tttu", funnel_left},
    {"shf.l.clamp", ONLY(B32), "tttu", funnel_left, CLAMPS},
    {"shf.r.wrap", ONLY(B32), "tttu", funnel_right},
    {"shf.r.clamp", ONLY(B32), "tttu", funnel_right, CLAMPS},
    {"bmsk.wrap", ONLY(B32), "tuu", make_mask},
    {"bmsk.clamp", ONLY(B32), "tuu", make_mask, CLAMPS},
    {"szext.wrap", WORD_TYPES, "ttu", extend_field},
    {"szext.clamp", WORD_TYPES, "ttu", extend_field, CLAMPS},
    {"popc", LONG_BITS, "ut", count_ones},
    {"clz", LONG_BITS, "ut", count_leading_zeros},
    {"bfind.shiftamt", LONG_INTEGERS, "ut", find_top_bit, true},
    {"bfind", LONG_INTEGERS, "ut", find_top_bit},
    {"brev", LONG_BITS, "tt", reverse},
    {"fns", ONLY(B32), "ttuu", find_nth_one},
    {"bfe", LONG_INTEGERS, "ttuu", extract_field},
    {"bfi", LONG_BITS, .decode = decode_insert},
    {"lop3", ONLY(B32), .decode = decode_look_up},
    {"prmt", ONLY(B32), .decode = decode_permute},
    {0},
};
