/* The video instructions: arithmetic on the bytes and half-words of a word. */
#include "cpu/ptx/isa/decoder.h"

__extension__ typedef __int128 Wide;

typedef enum Arithmetic {
  ADD,
  SUBTRACT,
  AVERAGE,
  DISTANCE,
  MIN,
  MAX,
  SHIFT_LEFT,
  SHIFT_RIGHT,
  COMPARE,
  MULTIPLY_ADD
} Arithmetic;
typedef enum Second { SECOND_NONE, SECOND_ADD, SECOND_MIN, SECOND_MAX } Second;

/* `bits` of a word, from bit `shift`. */
typedef struct Field {
  uint32_t shift, bits;
} Field;

/* Too much for a Shape; an instruction's `offset` is the address of one. */
typedef struct Video {
  Arithmetic arithmetic;
  Second second;
  uint32_t elements;
  bool d_signed, a_signed, b_signed, saturates, wraps;
  uint32_t comparison;
  Field a[4], b[4]; /* for each element; with several, fields of b and a joined */
  Field d;          /* of a scalar result */
  uint32_t written; /* a bit for each element */
  bool negates_product, negates_addend, plus_one;
  uint32_t scale;
} Video;

#define COMPARISONS "eq ne lt le gt ge"

static int64_t field_value(Value word, Field field, bool is_signed) {
  Value mask = low_bits(field.bits);
  return (int64_t)extend((Shape){.mask = mask, .sign = is_signed ? mask / 2 + 1 : 0},
                         word >> field.shift);
}

static int64_t clamp(Wide value, uint32_t bits, bool is_signed) {
  int64_t high = (int64_t)low_bits(bits - is_signed), low = is_signed ? -high - 1 : 0;
  return value < low ? low : value > high ? high : (int64_t)value;
}

static int64_t calculate(const Video *video, int64_t a, int64_t b) {
  int64_t amount = video->wraps ? b & 31 : b > 32 ? 32 : b;
  switch (video->arithmetic) {
  case ADD: return a + b;
  case SUBTRACT: return a - b;
  case AVERAGE: return (a + b + (a + b >= 0)) >> 1;
  case DISTANCE: return a < b ? b - a : a - b;
  case MIN: return a < b ? a : b;
  case MAX: return a < b ? b : a;
  case SHIFT_LEFT: return field_value((Value)a << amount, (Field){0, 34}, true);
  case SHIFT_RIGHT: return a >> amount;
  default: return (bool[]){a == b, a != b, (a < b), a <= b, a > b, a >= b}[video->comparison];
  }
}

static Value merged(Value word, Field field, int64_t value) {
  return word ^ ((word ^ (Value)value << field.shift) & low_bits(field.bits) << field.shift);
}

static Value multiply_add(const Video *video, int64_t a, int64_t b, Value c) {
  bool is_signed =
      video->a_signed || video->b_signed || video->negates_product || video->negates_addend;
  Wide product = (Wide)a * b, addend = field_value(c, (Field){0, 32}, is_signed);
  Wide sum = (video->negates_product ? -product : product) +
             (video->negates_addend ? -addend : addend) + video->plus_one;
  sum >>= video->scale;
  return (Value)(video->saturates ? clamp(sum, 32, is_signed) : sum);
}

static Value scalar(const Video *video, Value a, Value b, Value c) {
  int64_t left = field_value(a, video->a[0], video->a_signed),
          right = field_value(b, video->b[0], video->b_signed);
  if (video->arithmetic == MULTIPLY_ADD) return multiply_add(video, left, right, c);
  int64_t result = calculate(video, left, right),
          other = field_value(c, (Field){0, 32}, video->d_signed);
  if (video->saturates) result = clamp(result, video->d.bits, video->d_signed);
  if (video->second == SECOND_ADD)
    result += other;
  else if (video->second != SECOND_NONE && (other < result) == (video->second == SECOND_MIN))
    result = other;
  return merged(c, video->d, result);
}

static Value packed(const Video *video, Value a, Value b, Value c) {
  Value both = b << 32 | (a & UINT32_MAX);
  uint32_t bits = 32 / video->elements;
  EACH_LANE (i, video->written) {
    int64_t result = calculate(video, field_value(both, video->a[i], video->a_signed),
                               field_value(both, video->b[i], video->b_signed));
    if (video->saturates) result = clamp(result, bits, video->d_signed);
    c = video->second ? c + (Value)result : merged(c, (Field){i * bits, bits}, result);
  }
  return c;
}

static Flow execute_video(Warp *warp, const Instruction *instruction) {
  const Video *video = (const Video *)instruction->offset;
  const Value *a = warp_row(warp, instruction->a), *b = warp_row(warp, instruction->b),
              *c = warp_row(warp, instruction->c);
  Value *d = warp_row(warp, instruction->d);
  EACH_LANE (lane, warp->active)
    d[lane] = (video->elements > 1 ? packed : scalar)(video, a[lane], b[lane], c[lane]);
  return FLOW_NEXT;
}

/* Reads a selector such as ".b3210", if there is one, into `fields`, last digit first. Returns how
 * many it names. They lie in one word, or for a packed source in two. */
static uint32_t parse_selector(Loader *loader, uint32_t elements, uint32_t words, Field *fields) {
  if (loader->next->kind != TOKEN_WORD) return 0;
  const Token *word = loader->next++;
  uint32_t count = word->length - 2, bits = word->length > 2 && word->text[1] == 'b' ? 8 : 16;
  bool valid = word->length > 2 && count <= elements && (bits == 8 || word->text[1] == 'h') &&
               (elements == 1 || (bits == 32 / elements && (words == 1 || count == elements)));
  for (uint32_t i = 0; valid && i < count; i++) {
    uint32_t digit = (uint32_t)(word->text[word->length - 1 - i] - '0');
    valid = digit < 32 * words / bits;
    fields[i] = (Field){digit * bits, bits};
  }
  if (!valid) load_fail(loader, word, "'%.*s' selects nothing here", SPELLING(word));
  return count;
}

static Operand parse_source(Loader *loader, const Video *video, uint32_t first, Field *fields,
                            bool *negated) {
  uint32_t elements = video->elements, bits = 32 / elements;
  if (video->arithmetic == MULTIPLY_ADD && operand_open(loader, "-")) *negated = !*negated;
  Operand operand = operand_source(loader, B32);
  for (uint32_t i = 0; i < elements; i++)
    fields[i] = (Field){(elements > 1 ? first : 0) + i * bits, bits};
  parse_selector(loader, elements, elements > 1 ? 2 : 1, fields);
  return operand;
}

static void parse_modifiers(Loader *loader, Video *video) {
  bool shifts = video->arithmetic == SHIFT_LEFT || video->arithmetic == SHIFT_RIGHT;
  if (video->arithmetic == COMPARE)
    video->comparison = (uint32_t)word_require(loader, COMPARISONS);
  else
    video->d_signed = word_type(loader, WORD_TYPES) == S32;
  video->a_signed = word_type(loader, WORD_TYPES) == S32;
  video->b_signed = word_type(loader, shifts ? ONLY(U32) : WORD_TYPES) == S32;
  video->saturates = word_take(loader, "sat");
  if (shifts) video->wraps = word_require(loader, "clamp wrap");
  if (video->arithmetic == MULTIPLY_ADD) {
    video->plus_one = word_take(loader, "po");
    video->scale = (uint32_t[]){0, 7, 15}[word_choice(loader, "shr7 shr15") + 1];
  } else {
    video->second = (Second)(word_choice(loader, video->elements > 1 ? "add" : "add min max") + 1);
  }
}

static void decode_video(Loader *loader, const Form *form) {
  Video *video = load_keep(loader, sizeof *video, _Alignof(Video));
  char last = form->name[loader->statement.opcode->length - 1];
  *video = (Video){form->variant, .elements = last == '2' ? 2 : last == '4' ? 4 : 1, .d = {0, 32}};
  parse_modifiers(loader, video);
  Instruction instruction = {.execute = execute_video, .offset = (uintptr_t)video};
  instruction.d = operand_result(loader, B32);
  Field selected[4];
  uint32_t count = parse_selector(loader, video->elements, 1, selected);
  for (uint32_t i = 0; i < count; i++) video->written |= 1u << selected[i].shift / selected[i].bits;
  if (count)
    video->d = selected[0];
  else
    video->written = (uint32_t)low_bits(video->elements);
  instruction.a = parse_source(loader, video, 0, video->a, &video->negates_product);
  instruction.b = parse_source(loader, video, 32, video->b, &video->negates_product);
  if (video->arithmetic == MULTIPLY_ADD) video->negates_addend = operand_open(loader, "-");
  if (video->arithmetic == MULTIPLY_ADD || video->elements > 1 || video->second || count)
    instruction.c = operand_source(loader, B32);
  emit(loader, instruction);
}

#define VIDEO(name, arithmetic)                                                                    \
  { name, WORD_TYPES, .variant = (arithmetic), .decode = decode_video }
#define PACKED_VIDEO(name, arithmetic) VIDEO(name "2", arithmetic), VIDEO(name "4", arithmetic)
#define EVERY_VIDEO(name, arithmetic) VIDEO(name, arithmetic), PACKED_VIDEO(name, arithmetic)

const Form VIDEO_FORMS[] = {
    EVERY_VIDEO("vadd", ADD),
    EVERY_VIDEO("vsub", SUBTRACT),
    EVERY_VIDEO("vabsdiff", DISTANCE),
    EVERY_VIDEO("vmin", MIN),
    EVERY_VIDEO("vmax", MAX),
    EVERY_VIDEO("vset", COMPARE),
    PACKED_VIDEO("vavrg", AVERAGE),
    VIDEO("vshl", SHIFT_LEFT),
    VIDEO("vshr", SHIFT_RIGHT),
    VIDEO("vmad", MULTIPLY_ADD),
    {0},
};
