/* Tidies a function's registers. PTX names a new one for nearly every value. Those that only ever
 * hold a copy of a constant go; those that live inside one basic block share rows, which keeps a
 * warp's frame in the processor's cache. */
#include "cpu/ptx/isa/decoder.h"

typedef struct Usage {
  uint32_t block, last; /* where it first and last appears; blocks count from 1 */
  uint32_t row, writes;
  Operand constant; /* that it is a copy of, or 0 */
  bool lasting, released;
} Usage;

typedef struct Packer {
  Usage *usages;
  uint32_t *free_rows;
  uint32_t free_count, rows, fixed_rows;
  uint32_t block, position;
} Packer;

typedef void Visit(Packer *packer, Operand *operand, bool is_result);

static void visit_operands(Packer *packer, Instruction *instruction, Operand *lists, Visit *visit) {
  visit(packer, &instruction->a, false);
  visit(packer, &instruction->b, false);
  visit(packer, &instruction->c, false);
  for (uint32_t i = 0; i < instruction->inputs + instruction->outputs; i++)
    visit(packer, &lists[instruction->list + i], i >= instruction->inputs);
  visit(packer, &instruction->d, true);
}

static Usage *usage_of(Packer *packer, Operand operand) {
  bool is_fixed = BANK_OF(operand) != BANK_FRAME || ROW_OF(operand) < packer->fixed_rows;
  return is_fixed ? NULL : &packer->usages[ROW_OF(operand)];
}

static void count_writes(Packer *packer, Operand *operand, bool is_result) {
  Usage *usage = usage_of(packer, *operand);
  if (usage) usage->writes += is_result;
}

static void substitute(Packer *packer, Operand *operand, bool is_result) {
  const Usage *usage = usage_of(packer, *operand);
  if (usage && usage->constant && !is_result) *operand = usage->constant;
}

/* Drops the moves, and mends the labels that follow them. */
void fold_constants(Loader *loader, uint32_t first, uint32_t fixed_rows) {
  PtxProgram *program = loader->program;
  Instruction *code = program->code.items + first;
  uint32_t length = program->code.count - first, kept = 0;
  uint32_t *moved_to = load_scratch(loader, length * sizeof *moved_to);
  Packer packer = {load_scratch(loader, loader->body.rows * sizeof(Usage)),
                   .fixed_rows = fixed_rows};
  for (uint32_t i = 0; i < length; i++)
    visit_operands(&packer, &code[i], program->operands.items, count_writes);
  for (uint32_t i = 0; i < length; i++) {
    moved_to[i] = first + kept;
    substitute(&packer, &code[i].a, false);
    Usage *usage = code[i].is_move ? usage_of(&packer, code[i].d) : NULL;
    if (usage && usage->writes == 1 && BANK_OF(code[i].a) != BANK_FRAME)
      usage->constant = code[i].a;
    else
      code[kept++] = code[i];
  }
  for (uint32_t i = 0; i < kept; i++)
    visit_operands(&packer, &code[i], program->operands.items, substitute);
  program->code.count = first + kept;
  for (uint32_t *label = loader->labels.items;
       label && label < loader->labels.items + loader->labels.count; label++)
    *label = moved_to[*label - first];
}

static void note(Packer *packer, Operand *operand, bool is_result) {
  Usage *usage = usage_of(packer, *operand);
  if (!usage) return;
  if (!usage->block) *usage = (Usage){.block = packer->block, .lasting = !is_result};
  usage->lasting |= usage->block != packer->block;
  usage->last = packer->position;
}

static void assign(Packer *packer, Operand *operand, bool is_result) {
  (void)is_result;
  Usage *usage = usage_of(packer, *operand);
  if (!usage || usage->row) return;
  bool reuses = !usage->lasting && packer->free_count;
  usage->row = reuses ? packer->free_rows[--packer->free_count] : packer->rows++;
}

static void rewrite(Packer *packer, Operand *operand, bool is_result) {
  (void)is_result;
  Usage *usage = usage_of(packer, *operand);
  if (!usage) return;
  *operand = REGISTER(usage->row);
  if (usage->lasting || usage->released || usage->last != packer->position) return;
  usage->released = true;
  packer->free_rows[packer->free_count++] = usage->row;
}

/* Returns the rows that the frame needs. */
uint32_t pack_registers(Loader *loader, uint32_t first, uint32_t fixed_rows) {
  PtxProgram *program = loader->program;
  Instruction *code = program->code.items + first;
  uint32_t length = program->code.count - first;
  bool *is_target = load_scratch(loader, length);
  for (uint32_t i = 0; i < length; i++)
    if (has_target(&code[i])) is_target[code[i].target - first] = true;
  Packer packer = {load_scratch(loader, loader->body.rows * sizeof(Usage)),
                   load_scratch(loader, loader->body.rows * sizeof(uint32_t)), .rows = fixed_rows,
                   .fixed_rows = fixed_rows, .block = 1};
  for (packer.position = 0; packer.position < length; packer.position++) {
    /* Code that only a fall-through reaches extends the block before it. */
    packer.block += is_target[packer.position];
    visit_operands(&packer, &code[packer.position], program->operands.items, note);
  }
  for (packer.position = 0; packer.position < length; packer.position++) {
    visit_operands(&packer, &code[packer.position], program->operands.items, assign);
    visit_operands(&packer, &code[packer.position], program->operands.items, rewrite);
  }
  return packer.rows;
}
