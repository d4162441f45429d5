/* The moments at which the recipes of array math must run. */
#pragma once

#include "bind/runtime/collector.h"
#include "core/array/fusing/fusion.h"

/* The state's, made on first use. */
Fusion *get_fusion(lua_State *L);

/* Queues the results that nothing has used. Every wait, poll, event and profile comes after this.
 * Where memory runs out it collects in place. */
void flush_recipes(lua_State *L);

/* The same, and stores every other result that the script can reach: at each end of a recording. */
MUST_CHECK Error *store_all_recipes(lua_State *L);

/* Lets the collector catch up with the memory that recipes have been given. */
static inline void pace_recipes(lua_State *L, Fusion *fusion, Device *device) {
  if (!fusion->unpaced_bytes) return;
  fusion->unpaced_bytes = 0;
  pace_collector(L, &device->pacer, device, MEMORY_DEVICE, 0);
}

/* For Value.origin: where the script is. NULL without memory. */
void *new_origin(lua_State *L);

/* Comes before a write. Where the recipes that read the memory would need a large copy, this
 * collects in place, as most of them are garbage. */
void make_way_slowly(lua_State *L, Use use);

static inline void make_way(lua_State *L, Use use) {
  if (use.access == ACCESS_WRITE && use.resource->history->readers) make_way_slowly(L, use);
}

/* The `round`th try, from 0, at collecting the recipes that would need a copy of so many bytes.
 * Returns false if it would cost more than that. */
bool collect_recipes(lua_State *L, int round, size_t bytes);

/* flush_recipes and make_way, for a kernel or a graph that is about to be launched. */
void make_way_for_work_slowly(lua_State *L, Stream *stream, const Use *uses, size_t count);

static inline void make_way_for_work(lua_State *L, Stream *stream, const Use *uses, size_t count) {
  const Runtime *runtime = stream->device->runtime;
  const Fusion *fusion = ((const State *)runtime->owner)->fusion;
  if (fusion && (fusion->unused_count || fusion->large_inputs || runtime->recording))
    make_way_for_work_slowly(L, stream, uses, count);
}
