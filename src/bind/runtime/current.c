/* cuda.use, and finding the current stream. */
#include "bind/runtime/current.h"

#include "bind/open.h"
#include "bind/runtime/device.h"
#include "bind/runtime/stream.h"

/* A userdata that never changes. Its user value keeps the chosen handle alive. */
struct Choice {
  Device *device;
  StreamRole role;      /* for a standing stream, which a reset of the device replaces */
  const Handle *stream; /* for any other */
};

/* In the registry: each coroutine's Choice, by weak key. */
static const char CHOICES_KEY = 0;

enum { GUARD_THREAD = 1, GUARD_PREVIOUS = 2 };

static const Choice *current_choice(lua_State *L, const State *state) {
  if (!state->coroutines_have_chosen || L == state->main_thread) return state->main_choice;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &CHOICES_KEY);
  lua_pushthread(L);
  lua_rawget(L, -2);
  const Choice *choice = lua_touserdata(L, -1);
  lua_pop(L, 2);
  return choice ? choice : state->main_choice;
}

static Device *chosen_device(lua_State *L, const State *state, const Choice *choice) {
  if (choice) return choice->device;
  if (!state->runtime->driver) check_status(L, runtime_start(state->runtime));
  return &state->runtime->devices[0];
}

static Stream *chosen_stream(lua_State *L, const Choice *choice, Device *device) {
  if (choice && choice->stream) {
    if (!choice->stream->object)
      raise_error(L, "the current stream is closed; choose another with cuda.use");
    return choice->stream->object;
  }
  StreamRole role = choice ? choice->role : STREAM_MAIN;
  Stream *stream = device->streams[role];
  if (!stream) check_status(L, device_stream(device, role, &stream));
  return stream;
}

Device *current_device(lua_State *L) {
  const State *state = get_state(L);
  return chosen_device(L, state, current_choice(L, state));
}

Stream *current_stream(lua_State *L) { return current_stream_in(L, get_state(L)); }

Stream *current_stream_in(lua_State *L, const State *state) {
  const Choice *choice = current_choice(L, state);
  return chosen_stream(L, choice, chosen_device(L, state, choice));
}

Stream *stream_for_device(lua_State *L, Device *device) {
  const Choice *choice = current_choice(L, device->runtime->owner);
  return chosen_stream(L, choice && choice->device == device ? choice : NULL, device);
}

Stream *optional_stream(lua_State *L, int index, Device *device) {
  return lua_isnoneornil(L, index) ? stream_for_device(L, device)
                                   : check_handle(L, index, &STREAM_TYPE);
}

/* Pops a thread and its new Choice, or nil. */
static void set_choice(lua_State *L) {
  State *state = get_state(L);
  const Choice *choice = lua_touserdata(L, -1);
  bool is_main = lua_tothread(L, -2) == state->main_thread;
  lua_rawgetp(L, LUA_REGISTRYINDEX, &CHOICES_KEY);
  lua_insert(L, -3);
  lua_rawset(L, -3);
  lua_pop(L, 1);
  if (is_main)
    state->main_choice = choice;
  else
    state->coroutines_have_chosen = true;
}

void make_current(lua_State *L, int index) {
  index = lua_absindex(L, index);
  Handle *handle = to_handle(L, index, &STREAM_TYPE);
  Choice chosen = {.role = STREAM_MAIN};
  if (handle) {
    Stream *stream = check_handle(L, index, &STREAM_TYPE);
    chosen = (Choice){stream->device, stream_role(stream), NULL};
    if (chosen.role == STREAM_ROLE_COUNT) chosen.stream = handle;
  } else if (to_handle(L, index, &DEVICE_TYPE) || lua_type(L, index) == LUA_TNUMBER) {
    chosen.device = check_device(L, index);
  } else {
    raise_expected(L, index, "device or stream");
  }
  lua_pushthread(L);
  *(Choice *)lua_newuserdatauv(L, sizeof chosen, 1) = chosen;
  lua_pushvalue(L, index);
  lua_setiuservalue(L, -2, 1);
  set_choice(L);
}

static const HandleType GUARD_TYPE;

/* Takes the place of close and __close, but not of __gc. */
static int guard_close(lua_State *L) {
  Handle *guard = to_handle(L, 1, &GUARD_TYPE);
  if (!guard) raise_expected(L, 1, GUARD_TYPE.name);
  if (!guard->object) return 0;
  lua_getiuservalue(L, 1, GUARD_THREAD);
  lua_getiuservalue(L, 1, GUARD_PREVIOUS);
  set_choice(L);
  close_handle(guard);
  return 0;
}

static int guard_close_method(lua_State *L) {
  check_no_more(L, 1);
  return guard_close(L);
}

static const HandleType GUARD_TYPE = {
    .name = "guard",
    .class_name = "cuda.Guard",
    .user_values = 2,
    .methods =
        (const luaL_Reg[]){{"close", guard_close_method}, {"__close", guard_close}, {NULL, NULL}},
};

/* cuda.use(device_or_stream) */
static int use(lua_State *L) {
  check_no_more(L, 1);
  lua_settop(L, 1);
  void **open = new_handle(L, &GUARD_TYPE, NULL);
  lua_pushthread(L);
  lua_setiuservalue(L, 2, GUARD_THREAD);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &CHOICES_KEY);
  lua_pushthread(L);
  lua_rawget(L, -2);
  lua_setiuservalue(L, 2, GUARD_PREVIOUS);
  lua_settop(L, 2);
  make_current(L, 1);
  *open = open;
  return 1;
}

/* cuda.current_stream() */
static int get_current_stream(lua_State *L) {
  check_no_more(L, 0);
  const State *state = get_state(L);
  const Choice *choice = current_choice(L, state);
  if (!choice || !choice->stream) {
    push_standing_stream(L, chosen_device(L, state, choice), choice ? choice->role : STREAM_MAIN);
    return 1;
  }
  lua_rawgetp(L, LUA_REGISTRYINDEX, &CHOICES_KEY);
  lua_pushthread(L);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    lua_rawget(L, -3);
  }
  lua_getiuservalue(L, -1, 1);
  return 1;
}

void open_current(lua_State *L) {
  push_registry_table(L, &CHOICES_KEY, "k");
  lua_pop(L, 1);
  register_type(L, &GUARD_TYPE);
  add_functions(
      L, MODULE_INDEX,
      (const luaL_Reg[]){{"use", use}, {"current_stream", get_current_stream}, {NULL, NULL}});
}
