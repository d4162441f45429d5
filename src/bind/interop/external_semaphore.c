/* cuda.ExternalSemaphore. Its object is a Semaphore. */
#include "bind/buffer/pending.h"
#include "bind/check.h"
#include "bind/open.h"
#include "bind/runtime/current.h"
#include "bind/runtime/device.h"
#include "bind/runtime/stream.h"
#include "core/interop/external.h"

static const HandleType SEMAPHORE_TYPE;

/* cuda.external_semaphore(descriptor [, options]) */
static int semaphore_new(lua_State *L) {
  check_no_more(L, 2);
  int descriptor = (int)check_integer(L, 1, 0, INT32_MAX);
  check_options(L, 2, (const char *const[]){"timeline", "device", NULL});
  bool timeline = option_boolean(L, 2, "timeline", false);
  Device *device = option_device(L, 2, NULL) ?: current_device(L);
  Semaphore **semaphore = new_handle(L, &SEMAPHORE_TYPE, device);
  check_status(L, semaphore_import(device, descriptor, timeline, semaphore));
  return 1;
}

/* Reads (semaphore [, value [, options]]). */
static int queue(lua_State *L, Error *(*step)(Semaphore *, Stream *, uint64_t)) {
  flush_recipes(L);
  check_options(L, 3, (const char *const[]){"stream", NULL});
  Stream *stream = option_handle(L, 3, "stream", &STREAM_TYPE);
  Semaphore *semaphore = check_handle(L, 1, &SEMAPHORE_TYPE);
  Device *device = semaphore->resource.device;
  lua_Integer value = semaphore->timeline ? check_integer(L, 2, 0, LUA_MAXINTEGER) : 0;
  if (!semaphore->timeline && !lua_isnoneornil(L, 2))
    raise_argument(L, 2,
                   "a binary semaphore takes no value; import a timeline with {timeline = true}");
  if (stream && stream->device != device)
    raise_argument(L, 3, "the stream is on device %d, and the semaphore on device %d",
                   stream->device->ordinal, device->ordinal);
  check_status(L, step(semaphore, stream ?: stream_for_device(L, device), (uint64_t)value));
  return 0;
}

/* semaphore:signal([value [, options]]) */
static int queue_signal(lua_State *L) {
  check_no_more(L, 3);
  return queue(L, semaphore_signal);
}

/* semaphore:wait([value [, options]]) */
static int queue_wait(lua_State *L) {
  check_no_more(L, 3);
  return queue(L, semaphore_wait);
}

static void push_timeline(lua_State *L, void *semaphore) {
  lua_pushboolean(L, ((Semaphore *)semaphore)->timeline);
}

static const HandleType SEMAPHORE_TYPE = {
    .name = "semaphore",
    .class_name = "cuda.ExternalSemaphore",
    .release = release_resource,
    .methods = (const luaL_Reg[]){{"signal", queue_signal}, {"wait", queue_wait}, {NULL, NULL}},
    .fields = (const Field[]){{"timeline", push_timeline}, {NULL, NULL}},
};

void open_external_semaphore(lua_State *L) {
  register_type(L, &SEMAPHORE_TYPE);
  add_fields(L, &SEMAPHORE_TYPE, RESOURCE_FIELDS);
  add_functions(L, MODULE_INDEX,
                (const luaL_Reg[]){{"external_semaphore", semaphore_new}, {NULL, NULL}});
}
