/* PTX's fundamental types. */
#include "cpu/ptx/parse/loader.h"

static const struct {
  const char *name;
  uint32_t bits;
} TYPES[TYPE_COUNT] = {
    [PRED] = {".pred", 1},  [B8] = {".b8", 8},        [B16] = {".b16", 16},
    [B32] = {".b32", 32},   [B64] = {".b64", 64},     [B128] = {".b128", 128},
    [U8] = {".u8", 8},      [U16] = {".u16", 16},     [U32] = {".u32", 32},
    [U64] = {".u64", 64},   [S8] = {".s8", 8},        [S16] = {".s16", 16},
    [S32] = {".s32", 32},   [S64] = {".s64", 64},     [F16] = {".f16", 16},
    [BF16] = {".bf16", 16}, [F16X2] = {".f16x2", 32}, [BF16X2] = {".bf16x2", 32},
    [TF32] = {".tf32", 32}, [F32] = {".f32", 32},     [F64] = {".f64", 64},
};

Type type_named(const Token *word) {
  Type type = 0;
  while (type < TYPE_COUNT && !token_is(word, TYPES[type].name)) type++;
  return type;
}

uint32_t type_bits(Type type) { return TYPES[type].bits; }

Shape type_shape(Type type, uint32_t variant) {
  uint32_t bits = type_bits(type);
  Value sign = type >= S8 && type <= S64 ? (Value)1 << (bits - 1) : 0;
  return (Shape){low_bits(bits), sign, bits, type, variant};
}
