/* A walk of all that waits, and the choice among the oldest steps. */
#include "core/array/fusing/cut.h"

#include "core/array/expression/expression.h"

/* A piece leaves a kernel room for its results. */
enum { PIECE_INSTRUCTIONS = MAX_INSTRUCTIONS * 4 / 5, PIECE_OPERANDS = MAX_OPERANDS * 3 / 4 };

typedef struct Survey {
  Fusion *fusion;
  uint64_t horizon;
  int total, count;
  Value *oldest[LONGEST_PIECE + 1]; /* in order, and before the horizon */
} Survey;

static bool is_first_visit(const Fusion *fusion, Value *value) {
  if (value->visit.epoch == fusion->epoch) return false;
  value->visit = (Visit){.epoch = fusion->epoch};
  return true;
}

static void add_oldest(Survey *survey, Value *value) {
  int place = survey->count;
  for (; place && survey->oldest[place - 1]->birth.step > value->birth.step; place--)
    survey->oldest[place] = survey->oldest[place - 1];
  survey->oldest[place] = value;
  survey->count += survey->count < LONGEST_PIECE;
}

/* `taker` is the step that has taken it, or 0. */
static void survey_value(Survey *survey, Value *value, uint64_t taker) {
  value = value_base(value);
  if (value->kind == VALUE_STORED) return;
  if (is_first_visit(survey->fusion, value)) {
    for (int i = 0; i < MAX_ARITY; i++)
      if (value->inputs[i]) survey_value(survey, value->inputs[i], value->birth.step);
    survey->total++;
    if (value->birth.step < survey->horizon) add_oldest(survey, value);
  }
  if (taker > value->visit.last_taker) value->visit.last_taker = taker;
}

/* How many of the oldest steps one kernel can take. The newest are left, as what will take them is
 * not known yet. */
static int longest_piece(const Survey *survey) {
  int length = 0, instructions = 0, operands = 0;
  while (length < survey->count && (!length || length < survey->total * 3 / 4)) {
    const Value *value = survey->oldest[length];
    for (int i = 0; i < value->step->arity; i++) {
      Value *input = value->inputs[i];
      bool is_loaded =
          input && value_base(input)->has_memory && is_first_visit(survey->fusion, input);
      operands += is_loaded;
      instructions += !input || is_loaded;
    }
    if (++instructions > PIECE_INSTRUCTIONS || operands > PIECE_OPERANDS) break;
    length++;
  }
  return length;
}

/* Of the steps after which equally little must be stored, a hash of those just before picks the
 * same one in each round. A short piece is taken only if it stores nothing for the rest. A result
 * that nothing has taken adds nothing to that, so it goes with the piece before it. */
static int best_piece(const Survey *survey, int longest) {
  Value *const *oldest = survey->oldest;
  double bytes[LONGEST_PIECE] = {0};
  uint64_t hash = 0, best_hash = 0;
  int best = -1;
  for (int i = 0; i < longest; i++) {
    for (int k = i; k < longest && oldest[k]->birth.step < oldest[i]->visit.last_taker; k++)
      bytes[k] += (double)buffer_bytes(&oldest[i]->layout);
    hash = (hash << 8) + oldest[i]->step->serial * 0x9e3779b97f4a7c15U;
    if (bytes[i] > 0 && i < longest / 3) continue;
    if (best < 0 || bytes[i] < bytes[best] ||
        (bytes[i] == bytes[best] && (bytes[i] == 0 || hash >= best_hash))) {
      best = i;
      best_hash = hash;
    }
  }
  while (best + 1 < longest && oldest[best + 1]->is_unused) best++;
  return best + 1;
}

void cut_choose(Cut *cut, Fusion *fusion, Value *goal, uint64_t horizon) {
  Survey survey = {fusion, horizon, .total = 0};
  fusion->epoch++;
  LIST_EACH (link, &fusion->unused) survey_value(&survey, value_at(link), 0);
  survey_value(&survey, goal, UINT64_MAX);
  int length = best_piece(&survey, longest_piece(&survey));
  /* NOLINTBEGIN(clang-analyzer-core.NullDereference): a step is older than the horizon */
  cut->horizon = survey.oldest[length - 1]->birth.step + 1;
  cut->count = 0;
  for (int i = 0; i < length; i++) {
    Value *value = survey.oldest[i];
    if (value->is_unused || value->visit.last_taker >= cut->horizon)
      cut->values[cut->count++] = value;
  }
  /* NOLINTEND(clang-analyzer-core.NullDereference) */
}

static void weigh(Fusion *fusion, Value *value) {
  if (value->kind == VALUE_STORED || !is_first_visit(fusion, value)) return;
  for (int i = 0; i < MAX_ARITY; i++)
    if (value->inputs[i]) weigh(fusion, value->inputs[i]);
  value_weigh(value);
}

void weigh_unused(Fusion *fusion) {
  fusion->epoch++;
  LIST_EACH (link, &fusion->unused) weigh(fusion, value_at(link));
}
