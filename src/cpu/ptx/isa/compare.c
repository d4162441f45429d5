/* Comparisons and selections. */
#include "cpu/ptx/isa/decoder.h"
#include "cpu/ptx/isa/floats.h"

/* A comparison is the set of outcomes for which it holds. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, FLUSHES = 16, UPPER_HALF = 32 };

#define INTEGER_COMPARISONS "eq ne lt le gt ge lo ls hi hs"
#define FLOAT_COMPARISONS "eq ne lt le gt ge ltu leu gtu geu equ neu num nan"
static const uint32_t OUTCOMES[] = {EQUAL,
                                    LESS | GREATER,
                                    LESS,
                                    LESS | EQUAL,
                                    GREATER,
                                    GREATER | EQUAL,
                                    LESS,
                                    LESS | EQUAL,
                                    GREATER,
                                    GREATER | EQUAL,
                                    EQUAL,
                                    LESS | GREATER,
                                    LESS | EQUAL | GREATER,
                                    0};
enum { FIRST_UNORDERED = 6, COMPARISON_NUM = 12 };

/* Only a predicate's lowest bit counts. */
#define HOLDS(left, right)                                                                         \
  ((Value)shape.variant >> (((left) == (right) ? 1u : 0u) + ((left) > (right) ? 2u : 0u) +         \
                            ((left) != (left)     ? 3u                                             \
                             : (right) != (right) ? 3u                                             \
                                                  : 0u)))

VECTOR_OPERATION(compare_integers) {
  Value left = (a & shape.mask) ^ shape.sign, right = (b & shape.mask) ^ shape.sign;
  return (Value)shape.variant >> ((Value)(left >= right) + (Value)(left > right));
}
VECTOR_OPERATION(compare32) { return HOLDS(as_f32(a), as_f32(b)); }
VECTOR_OPERATION(compare64) { return HOLDS(as_f64(a), as_f64(b)); }

static double half_of(Shape shape, Value bits) {
  double value =
      narrow_value(shape.type, (shape.variant & UPPER_HALF ? bits >> 16 : bits) & 0xffff);
  return (shape.variant & FLUSHES) && fabs(value) < 0x1p-14 ? 0 : value;
}

OPERATION(compare_halves) {
  double left = half_of(shape, a), right = half_of(shape, b);
  return HOLDS(left, right);
}

#define COMBINATIONS "and or xor"
OPERATION(combine) { return shape.variant == 0 ? a & b : shape.variant == 1 ? a | b : a ^ b; }
VECTOR_OPERATION(choose) { return b ^ ((a ^ b) & -(c & 1)); }

typedef struct Comparison {
  Compute *compute;
  Shape shape;
  int combination;
  Operand a, b, c;
} Comparison;

static Comparison parse_comparison(Loader *loader, Type type) {
  bool is_float = ONLY(type) & (FLOAT_TYPES | HALF_TYPES);
  int choice = word_require(loader, is_float ? FLOAT_COMPARISONS : INTEGER_COMPARISONS);
  uint32_t variant = OUTCOMES[choice];
  if (is_float && choice >= FIRST_UNORDERED && choice != COMPARISON_NUM) variant |= UNORDERED;
  if (ONLY(type) & (ONLY(F32) | ONLY(F16) | ONLY(F16X2)) && word_take(loader, "ftz"))
    variant |= FLUSHES;
  Comparison comparison = {!is_float     ? compare_integers
                           : type == F32 ? compare32
                           : type == F64 ? compare64
                                         : compare_halves,
                           type_shape(type, variant), word_choice(loader, COMBINATIONS)};
  if (choice >= FIRST_UNORDERED) comparison.shape.sign = 0;
  comparison.a = operand_source(loader, type);
  comparison.b = operand_source(loader, type);
  if (comparison.combination >= 0) comparison.c = operand_source(loader, PRED);
  if (type == F32 && (variant & FLUSHES)) {
    comparison.a = emit_flush(loader, F32, comparison.a);
    comparison.b = emit_flush(loader, F32, comparison.b);
  }
  return comparison;
}

static void emit_comparison(Loader *loader, Comparison comparison, Operand d) {
  Operand plain = comparison.combination < 0 ? d : new_temporary(loader);
  emit_compute(loader, comparison.compute, comparison.shape, plain, comparison.a, comparison.b, 0);
  if (comparison.combination >= 0)
    emit_compute(loader, combine, type_shape(PRED, (uint32_t)comparison.combination), d, plain,
                 comparison.c, 0);
}

static bool is_pair(Type type) { return type == F16X2 || type == BF16X2; }

/* A second result is the upper halves' outcome for a pair, and otherwise the opposite outcome. */
static Operand emit_second(Loader *loader, Comparison comparison) {
  Operand d = new_temporary(loader);
  comparison.shape.variant ^=
      is_pair(comparison.shape.type) ? UPPER_HALF : LESS | EQUAL | GREATER | UNORDERED;
  emit_comparison(loader, comparison, d);
  return d;
}

#define NUMBER_TYPES (BIT_TYPES | INTEGER_TYPES | FLOAT_TYPES)

static void decode_setp(Loader *loader, UNUSED const Form *form) {
  Type type = word_type(loader, NUMBER_TYPES | HALF_TYPES);
  Operand first = operand_result(loader, PRED), second = operand_second_result(loader);
  Comparison comparison = parse_comparison(loader, type);
  Operand other = second ? emit_second(loader, comparison) : 0;
  emit_comparison(loader, comparison, first);
  if (second) emit_move(loader, second, other);
}

static void decode_set(Loader *loader, UNUSED const Form *form) {
  Type result = word_type(loader, WORD_TYPES | ONLY(U16) | ONLY(S16) | ONLY(F32) | HALF_TYPES);
  Type type = word_type(loader, NUMBER_TYPES | HALF_TYPES);
  Operand d = operand_result(loader, result), holds = new_temporary(loader);
  Comparison comparison = parse_comparison(loader, type);
  Value truth = result == F32               ? f32_bits(1)
                : ONLY(result) & HALF_TYPES ? narrow_bits(result, 1, TO_NEAREST)
                                            : UINT32_MAX;
  Operand yes = constant_operand(loader, truth), no = constant_operand(loader, 0);
  Shape shape = type_shape(result, 0);
  Operand upper = is_pair(type)
                      ? emit_value(loader, choose, shape, yes, no, emit_second(loader, comparison))
                      : 0;
  emit_comparison(loader, comparison, holds);
  emit_compute(loader, choose, shape, d, yes, no, holds);
  if (upper) emit_insert(loader, B16, d, d, upper, 16);
}

static void decode_slct(Loader *loader, const Form *form) {
  Type type = word_type(loader, form->types), tested = word_type(loader, ONLY(S32) | ONLY(F32));
  Operand operands[4];
  operand_all(loader, "ttt", type, operands);
  Operand c = operand_source(loader, tested);
  if (tested == F32 && word_take(loader, "ftz")) c = emit_flush(loader, F32, c);
  Operand holds =
      emit_value(loader, tested == F32 ? compare32 : compare_integers,
                 type_shape(tested, GREATER | EQUAL), c, constant_operand(loader, 0), 0);
  emit_compute(loader, choose, type_shape(type, 0), operands[0], operands[1], operands[2], holds);
}

Operand emit_equals(Loader *loader, Operand a, uint32_t value) {
  return emit_value(loader, compare_integers, type_shape(U32, EQUAL), a,
                    constant_operand(loader, value), 0);
}

const Form COMPARE_FORMS[] = {
    {"setp", .decode = decode_setp},
    {"set", .decode = decode_set},
    {"selp", NUMBER_TYPES, "tttp", choose},
    {"slct", NUMBER_TYPES, .decode = decode_slct},
    {0},
};
