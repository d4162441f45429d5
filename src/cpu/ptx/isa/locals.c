/* Tells a function's local arrays apart. The compiler merges them into one variable, but forms each
 * one's address in the same way, "add.u64 d, %SP, start". That address gets a mark, which stays in
 * its upper bits through any arithmetic and names the bounds that an access must keep to. */
#include <stdlib.h>

#include "cpu/ptx/isa/decoder.h"

/* Gives 0, which allows the whole stack, once there is no mark left. */
static Value mark_for(Worker *worker, LocalArray array) {
  uint32_t index = 0;
  for (; index < worker->array_count; index++)
    if (worker->arrays[index].start == array.start && worker->arrays[index].end == array.end) break;
  if (index == COUNT_OF(worker->arrays)) return 0;
  if (index == worker->array_count) worker->arrays[worker->array_count++] = array;
  return LOCAL_MARK(index + 1);
}

/* `offset` is the array's size. */
static Flow execute_mark(Warp *warp, const Instruction *instruction) {
  Value *address = warp_row(warp, instruction->d), mark = 0;
  LocalArray array = {UINT32_MAX};
  EACH_LANE (lane, warp->active) {
    uint32_t start = (uint32_t)address[lane];
    if (start != array.start) {
      array = (LocalArray){start, start + (uint32_t)instruction->offset};
      mark = mark_for(warp->worker, array);
    }
    address[lane] += mark;
  }
  return FLOW_NEXT;
}

void mark_local_array(Loader *loader, const Token *statement) {
  if (loader->next - statement != 8 || !token_is(statement, "add") ||
      !token_is(statement + 1, ".u64") || statement[6].kind != TOKEN_NUMBER ||
      !(token_is(statement + 4, "%SP") || token_is(statement + 4, "%SPL")))
    return;
  loader->next = statement + 6;
  uint64_t start = parse_integer(loader);
  token_expect(loader, ";");
  if (start >= loader->body.merged_local_bytes) return;
  const PtxProgram *program = loader->program;
  Operand address = program->code.items[program->code.count - 1].d;
  APPEND(loader, loader->marks, (Mark){(uint32_t)start, program->code.count});
  emit(loader, (Instruction){.execute = execute_mark, .d = address, .a = address});
}

static int last_first(const void *left, const void *right) {
  const Mark *a = left, *b = right;
  return (a->start < b->start) - (a->start > b->start);
}

/* An array is taken to end where the next one starts. */
void size_local_arrays(Loader *loader) {
  if (!loader->marks.count) return;
  Mark *marks = loader->marks.items;
  qsort(marks, loader->marks.count, sizeof *marks, last_first);
  uint32_t end = loader->body.merged_local_bytes;
  for (uint32_t i = 0; i < loader->marks.count; i++) {
    if (i && marks[i].start != marks[i - 1].start) end = marks[i - 1].start;
    loader->program->code.items[marks[i].instruction].offset = end - marks[i].start;
  }
  loader->marks.count = 0;
}
