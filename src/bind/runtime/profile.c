/* cuda.profile_range, and what lua/cuda/profile/ needs from C. */
#include "core/profile/profile.h"
#include "core/runtime/failed_checks.h"

#include "bind/check.h"
#include "bind/open.h"
#include "bind/runtime/recipes.h"
#include "bind/table.h"
#include "core/profile/trace.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(LUA_IDSIZE <= PLACE_SOURCE_SIZE, "a place must hold a chunk's short name");

/* In the registry: a weak list of the coroutine that last began a profile. */
static const char THREAD_KEY = 0;

enum { MAX_RESUME_DEPTH = 200, SCRATCH_SLOTS = 3 };

static void take_place(lua_State *L, Place *place) {
  lua_Debug frame;
  if (!find_script_frame(L, &frame)) return;
  memcpy(place->source, frame.short_src, sizeof frame.short_src);
  place->line = frame.currentline;
}

void *new_origin(lua_State *L) {
  Place *place = calloc(1, sizeof *place);
  if (place) take_place(L, place);
  return place;
}

/* Running, or waiting for a coroutine that it has resumed. */
static bool is_active(lua_State *thread) {
  return thread && lua_status(thread) == LUA_OK && lua_getstack(thread, 0, &(lua_Debug){0});
}

/* coroutine.resume has the coroutine as its first argument, and a wrapper as its first upvalue. */
static lua_State *resumed_by(lua_State *L) {
  lua_Debug frame;
  if (!lua_getstack(L, 0, &frame) || !lua_checkstack(L, SCRATCH_SLOTS)) return NULL;
  int top = lua_gettop(L);
  lua_getinfo(L, "f", &frame);
  if (!lua_getupvalue(L, -1, 1) || !lua_isthread(L, -1)) lua_getlocal(L, &frame, 1);
  lua_State *resumed = lua_tothread(L, -1);
  lua_settop(L, top);
  return is_active(resumed) ? resumed : NULL;
}

/* A host may resume coroutines from C, where no trail leads to them from the main thread. */
static lua_State *first_thread(lua_State *L) {
  if (!lua_checkstack(L, SCRATCH_SLOTS)) return L;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &THREAD_KEY);
  lua_rawgeti(L, -1, 1);
  lua_State *thread = lua_tothread(L, -1);
  lua_pop(L, 2);
  return is_active(thread) ? thread : L;
}

/* Looking for the running coroutine here spares every launch from noting it. */
static void locate(void *owner, Place *place) {
  const Fusion *fusion = ((State *)owner)->fusion;
  if (fusion && fusion->origin) {
    *place = *(const Place *)fusion->origin;
    return;
  }
  lua_State *thread = first_thread(((State *)owner)->main_thread);
  for (int depth = 0; thread && depth < MAX_RESUME_DEPTH; depth++, thread = resumed_by(thread))
    take_place(thread, place);
}

static void release_profile(void *profile) { profile_free(profile); }

static const HandleType PROFILER_TYPE = {
    .name = "profiler", .class_name = "cuda.Profiler", .release = release_profile};

/* native.begin_profile(options) */
static int begin(lua_State *L) {
  flush_recipes(L);
  lua_settop(L, 1);
  const char *trace_path = option_text(L, 1, "trace", NULL);
  push_registry_table(L, &THREAD_KEY, "v");
  lua_pushthread(L);
  lua_rawseti(L, -2, 1);
  Profile **profile = new_handle(L, &PROFILER_TYPE, NULL);
  check_status(L, profile_begin(get_state(L)->runtime, trace_path, locate, profile));
  return 1;
}

/* native.wait_for_profile(profiler) */
static int wait_for(lua_State *L) {
  flush_recipes(L);
  check_status(L, profile_wait(check_handle(L, 1, &PROFILER_TYPE)));
  check_deferred(L);
  check_status(L, failed_checks_take_unclaimed(get_state(L)->runtime));
  return 0;
}

static void set_seconds_field(lua_State *L, const char *name, uint64_t nanoseconds) {
  set_number_field(L, name, (lua_Number)nanoseconds / 1e9);
}

static void push_entry(lua_State *L, const Totals *totals) {
  const Site *site = totals->site;
  lua_newtable(L);
  set_string_field(L, "kind", site->kind);
  lua_pushlstring(L, site->name.data, site->name.size);
  lua_setfield(L, -2, "name");
  set_string_field(L, "source", site->place.line ? site->place.source : "?");
  set_integer_field(L, "line", site->place.line);
  set_integer_field(L, "calls", (lua_Integer)totals->calls);
  set_integer_field(L, "untimed_calls", (lua_Integer)(totals->calls - totals->timed_calls));
  set_integer_field(L, "bytes", (lua_Integer)totals->bytes);
  set_seconds_field(L, "seconds", totals->nanoseconds);
}

/* native.end_profile(profiler): the figures, their entries, and why there is no trace or nil */
static int end(lua_State *L) {
  Profile *profile = check_handle(L, 1, &PROFILER_TYPE);
  push_error(L, profile_end(profile));
  lua_newtable(L);
  set_seconds_field(L, "seconds", profile->end - profile->start);
  set_seconds_field(L, "compile_seconds", profile->compile_nanoseconds);
  set_integer_field(L, "compiles", (lua_Integer)profile->compiles);
  set_integer_field(L, "cache_hits", (lua_Integer)profile->cache_hits);
  set_integer_field(L, "peak_memory", (lua_Integer)profile->peak_memory);
  set_integer_field(L, "peak_pinned_memory", (lua_Integer)profile->peak_pinned_memory);
  set_integer_field(L, "dropped_spans",
                    profile->trace ? (lua_Integer)trace_dropped_spans(profile->trace) : 0);
  lua_newtable(L);
  lua_Integer count = 0;
  for (const Totals *totals = profile->totals; totals < profile->totals + MAX_SITES; totals++) {
    if (!totals->site) continue;
    push_entry(L, totals);
    lua_rawseti(L, -2, ++count);
  }
  lua_rotate(L, -3, 2);
  return 3;
}

static void release_range(void *range) { profile_range_end(range); }

static const HandleType RANGE_TYPE;

/* Takes the place of close and __close: the work that was written in a range is queued in it. */
static int end_range(lua_State *L) {
  Handle *range = to_handle(L, 1, &RANGE_TYPE);
  if (!range) raise_expected(L, 1, RANGE_TYPE.name);
  if (range->object) flush_recipes(L);
  close_handle(range);
  return 0;
}

static int close_range(lua_State *L) {
  check_no_more(L, 1);
  return end_range(L);
}

static const HandleType RANGE_TYPE = {
    .name = "profile range",
    .class_name = "cuda.ProfileRange",
    .release = release_range,
    .methods = (const luaL_Reg[]){{"close", close_range}, {"__close", end_range}, {NULL, NULL}}};

/* cuda.profile_range(name) */
static int begin_range(lua_State *L) {
  check_no_more(L, 1);
  Bytes name;
  name.data = check_bytes(L, 1, &name.size);
  flush_recipes(L);
  Place place = {0};
  take_place(L, &place);
  ProfileRange **range = new_handle(L, &RANGE_TYPE, NULL);
  check_status(L, profile_range_begin(get_state(L)->runtime, name, &place, range));
  return 1;
}

void open_profile(lua_State *L) {
  static const luaL_Reg NATIVES[] = {
      {"begin_profile", begin}, {"wait_for_profile", wait_for}, {"end_profile", end}, {NULL, NULL}};
  register_type(L, &PROFILER_TYPE);
  register_type(L, &RANGE_TYPE);
  add_functions(L, NATIVE_INDEX, NATIVES);
  add_functions(L, MODULE_INDEX, (const luaL_Reg[]){{"profile_range", begin_range}, {NULL, NULL}});
}
