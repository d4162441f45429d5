/* Running recipes ahead of waits, recordings and writes. */
#include "bind/runtime/recipes.h"

#include "bind/check.h"
#include "bind/open.h"
#include "core/array/expression/plan.h"
#include "core/array/fusing/schedule.h"
#include "core/array/fusing/write.h"

Fusion *get_fusion(lua_State *L) {
  State *state = get_state(L);
  if (!state->fusion) check_status(L, fusion_create(started_runtime(L), &state->fusion));
  return state->fusion;
}

void flush_recipes(lua_State *L) {
  Fusion *fusion = get_state(L)->fusion;
  if (!fusion || !fusion->unused_count) return;
  Device *device = fusion->stream->device;
  for (int attempt = 0; should_retry_in_place(L, device, attempt, fusion_flush(fusion));) attempt++;
}

/* A replay writes the memory of the results that were recorded, so their handles must hold that
 * memory and no longer a value, whose contents would be preserved. */
Error *store_all_recipes(lua_State *L) {
  State *state = get_state(L);
  Fusion *fusion = state->fusion;
  if (!fusion) return NULL;
  error_free(fusion_flush(fusion));
  if (has_recipes(fusion)) lua_gc(L, LUA_GCCOLLECT);
  Error *error = fusion_store_all(fusion);
  if (error) fusion_forget_unused(fusion);
  LIST_EACH (link, &state->handles) {
    Handle *handle = LIST_MEMBER(link, Handle, link);
    if (handle->object && handle->type->take_result)
      error = error_first(error, handle->type->take_result(handle));
  }
  return error;
}

/* A step is a minor collection, where the collector is generational. A full one walks a byte of the
 * heap in the time that a copy takes for so many. A recorded copy would be paid for at each replay.
 */
bool collect_recipes(lua_State *L, int round, size_t bytes) {
  enum { COPIED_PER_HEAP_BYTE = 256, REPLAYS = 256 };
  const Fusion *fusion = get_fusion(L);
  if (bytes && fusion->runtime->recording) bytes = (bytes + fusion->large_bytes) * REPLAYS;
  size_t heap = (size_t)lua_gc(L, LUA_GCCOUNT) * 1024;
  if (bytes < fusion->large_bytes || round > 1 || lua_gc(L, LUA_GCISRUNNING) != 1 ||
      (round == 1 && heap > bytes / COPIED_PER_HEAP_BYTE))
    return false;
  collect_in_place(L, round == 1);
  return true;
}

void make_way_slowly(lua_State *L, Use use) {
  const Fusion *fusion = get_fusion(L);
  if (!bytes_to_preserve(fusion, use)) return;
  flush_recipes(L);
  for (int round = 0; collect_recipes(L, round, bytes_to_preserve(fusion, use));) round++;
}

/* A kernel may run for long, and what was written before it should not have to wait for that. */
void make_way_for_work_slowly(lua_State *L, Stream *stream, const Use *uses, size_t count) {
  State *state = get_state(L);
  stream_retain(stream);
  if (state->launching) stream_release(state->launching);
  state->launching = stream;
  flush_recipes(L);
  for (size_t i = 0; i < count; i++) make_way(L, uses[i]);
}

/* native.tune_fusing(mode [, large]): for specs. Buffers of `large` elements count as large. */
static int tune_fusing(lua_State *L) {
  static const char *const MODES[] = {"off", "usual", "wait", "plain", NULL};
  Fusion *fusion = get_fusion(L);
  fusion->mode = (FusingMode)check_choice(L, 1, "mode", MODES);
  fusion->tuned_size = lua_isnoneornil(L, 2) ? LEAST_TUNED_SIZE : check_integer(L, 2, 1, INT32_MAX);
  fusion->large_bytes =
      (size_t)fusion->tuned_size * (fusion->tuned_size < LEAST_TUNED_SIZE ? 4 : 256);
  return 0;
}

void open_recipes(lua_State *L) {
  add_functions(L, NATIVE_INDEX, (const luaL_Reg[]){{"tune_fusing", tune_fusing}, {NULL, NULL}});
}
