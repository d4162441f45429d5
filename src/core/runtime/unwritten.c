/* Refusing to read what a graph has yet to write. */
#include "core/runtime/unwritten.h"

#include "core/runtime/recording.h"

void unwritten_reset(Resource *resource) {
  resource->history->made_in = recording_serial(resource->device->runtime);
  resource->history->unwritten = (Range){0, 0};
}

void unwritten_add(Use write, uint64_t recording) {
  History *history = write.resource->history;
  if (history->made_in != recording) return;
  range_widen(&history->unwritten, write.range);
}

Error *unwritten_admit(const Use *uses, size_t count) {
  for (const Use *use = uses; use < uses + count; use++)
    if (use->needs_contents && ranges_overlap(use->resource->history->unwritten, use->range))
      return error_new("this %s was made while a graph was recorded, and has no contents until "
                       "that graph is launched; launch it first, or make the %s outside it",
                       use->resource->type->name, use->resource->type->name);
  /* What lies before a write is given up too, so that a row's padding is never left over. */
  for (const Use *use = uses; use < uses + count; use++) {
    Range *unwritten = &use->resource->history->unwritten;
    if (use->access != ACCESS_WRITE || !ranges_overlap(*unwritten, use->range)) continue;
    unwritten->begin = use->range.end;
    if (unwritten->begin >= unwritten->end) *unwritten = (Range){0, 0};
  }
  return NULL;
}
