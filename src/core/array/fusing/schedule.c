/* The bounds on work that is put off. */
#include "core/array/fusing/schedule.h"

enum {
  LONGEST_CHAIN = 112, /* in steps */
  LONG_CHAIN = 40,
  MOST_UNUSED = 16,
  FEW_UNUSED = 6,
  /* A recipe may keep alive this many bytes that were allocated after it began, and a few buffers
   * as large as its largest input. */
  SPARE_BYTES = 256 << 20,
  SPARE_INPUTS = 6
};

#define MOST_UNUSED_BYTES ((size_t)2 << 30)

static void forget(Fusion *fusion, Value *value) {
  value->runs++;
  value_dismiss(fusion, value);
}

static Error *store_unused(Fusion *fusion, Value *value, uint64_t horizon) {
  value->references++;
  Error *error = value_store(fusion, value, horizon);
  if (error && value->has_failed) forget(fusion, value);
  value->has_failed = error != NULL;
  value_release(fusion, value);
  return error;
}

Error *fusion_flush(Fusion *fusion) {
  while (fusion->unused_count) TRY(store_unused(fusion, first_unused(fusion), ANY_COMPANY));
  return NULL;
}

void fusion_forget_unused(Fusion *fusion) {
  while (fusion->unused_count) forget(fusion, first_unused(fusion));
}

Error *fusion_change_stream(Fusion *fusion, Stream *stream) {
  TRY(fusion_flush(fusion));
  stream_retain(stream);
  if (fusion->stream) stream_release(fusion->stream);
  fusion->stream = stream;
  return NULL;
}

/* What has run before goes on the fusion's stream too, if that is on its device. */
Error *fusion_demand(Fusion *fusion, Value *value) {
  if (value->kind == VALUE_STORED) return NULL;
  Device *device = buffer_device(&value->layout);
  Stream *stream = fusion->stream;
  if (stream->device != device) TRY(device_stream(device, STREAM_MAIN, &stream));
  TRY(fusion_use_stream(fusion, stream));
  return (value->is_unused ? store_unused : value_store)(fusion, value, ANY_COMPANY);
}

/* The newest first: storing it may be the end of those beneath it. */
Error *fusion_store_all(Fusion *fusion) {
  TRY(fusion_flush(fusion));
  while (has_recipes(fusion)) {
    Link *list = list_is_empty(&fusion->others) ? &fusion->folds : &fusion->others;
    TRY(fusion_demand(fusion, value_at(list->previous)));
  }
  return NULL;
}

/* The bytes of the inputs whose buffers have gone, as far as a few steps down. */
static size_t orphaned_bytes(const Value *value, int depth) {
  if (value->kind == VALUE_STORED) {
    const Resource *resource = &value->layout.allocation->resource;
    return resource->references == 1 && value->references == value->takers
               ? range_size(resource->range)
               : 0;
  }
  size_t bytes = 0;
  for (int i = 0; depth && i < MAX_ARITY; i++)
    if (value->inputs[i]) bytes += orphaned_bytes(value->inputs[i], depth - 1);
  return bytes;
}

/* One that is far smaller than an input would have that copied when it is written. */
static bool frees_memory(const Value *value) {
  enum { DEPTH = 8, FAR_SMALLER = 16 };
  size_t bytes = buffer_bytes(&value->layout);
  return orphaned_bytes(value, DEPTH) > bytes || bytes < value->burden.largest_input / FAR_SMALLER;
}

static Value *unused_that_frees_memory(Fusion *fusion) {
  LIST_EACH (link, &fusion->unused)
    if (frees_memory(value_at(link))) return value_at(link);
  return NULL;
}

void fusion_shed(Fusion *fusion) {
  Error *error = NULL;
  for (Value *value; !error && (value = unused_that_frees_memory(fusion));)
    error = value_store(fusion, value, NO_COMPANY);
  error_free(error);
  Link passed;
  list_init(&passed);
  while (!list_is_empty(&fusion->others)) {
    Value *value = value_at(fusion->others.previous);
    list_move(&passed, &value->link);
    if (value->runs && value->references > value->takers && frees_memory(value))
      error_free(fusion_demand(fusion, value));
  }
  while (!list_is_empty(&passed)) list_move(&fusion->others, passed.previous);
}

static bool keeps_too_much(const Fusion *fusion, const Value *value) {
  const Burden *burden = &value->burden;
  return fusion->bytes_taken - burden->first_bytes >
         SPARE_BYTES + SPARE_INPUTS * burden->largest_input;
}

/* A chain that a loop keeps adding to is cut at the same place of the loop's body each time, so
 * that its pieces are the same expression. */
static bool is_too_long(Fusion *fusion, const Value *value) {
  const Burden *burden = &value->burden;
  if (burden->steps < LONG_CHAIN) return false;
  uint64_t *cut = &fusion->cuts[(burden->signature >> 32) % CUT_COUNT];
  if (burden->steps >= LONGEST_CHAIN) *cut = burden->signature;
  return *cut == burden->signature;
}

static bool has_too_many(const Fusion *fusion) {
  return fusion->unused_count >
         (fusion->unused_bytes > MOST_UNUSED_BYTES ? FEW_UNUSED : MOST_UNUSED);
}

/* The newer half are likely the temporaries of an expression that is still being written. */
static Error *store_oldest(Fusion *fusion) {
  Link *middle = fusion->unused.next;
  for (int i = 0; i < fusion->unused_count / 2; i++) middle = middle->next;
  return store_unused(fusion, first_unused(fusion), value_at(middle)->burden.first_step);
}

/* A chain of folds falls into kernels at its obstacles. Found early, they are the same in each
 * round of a loop, and the chain needs no cut. A view of a fold's results that is broadcast is
 * often one. */
static bool may_have_obstacle(const Value *value) {
  if (!value->burden.has_fold) return false;
  for (int i = 0; i < MAX_ARITY; i++) {
    const Value *input = value->inputs[i];
    if (input && input->kind == VALUE_VIEW && input->burden.has_fold &&
        input->layout.size < value->layout.size)
      return true;
  }
  return value->burden.steps >= LONG_CHAIN;
}

Error *fusion_schedule(Fusion *fusion, Value *value, bool must_run) {
  if (may_have_obstacle(value)) TRY(value_shorten(fusion, value));
  if (must_run || fusion->mode == FUSING_OFF || is_too_long(fusion, value) ||
      keeps_too_much(fusion, value))
    return value_store(fusion, value, NO_COMPANY);
  if (has_too_many(fusion) ||
      (fusion->unused_count && keeps_too_much(fusion, first_unused(fusion))))
    TRY(store_oldest(fusion));
  if (value->kind != VALUE_STORED) value_enlist(fusion, value);
  return NULL;
}
