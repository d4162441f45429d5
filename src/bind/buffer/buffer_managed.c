/* Hints about where managed memory should be. */
#include "bind/buffer/buffer.h"
#include "bind/open.h"
#include "bind/runtime/current.h"
#include "bind/runtime/device.h"
#include "bind/runtime/stream.h"

/* In the order of CUmem_advise, which starts at 1. */
static const char *const ADVICE[] = {"set_read_mostly",
                                     "unset_read_mostly",
                                     "set_preferred_location",
                                     "unset_preferred_location",
                                     "set_accessed_by",
                                     "unset_accessed_by",
                                     NULL};

static const Buffer *check_managed(lua_State *L) {
  const Buffer *buffer = check_buffer(L, 1);
  Memory memory = buffer->allocation->placement.memory;
  if (memory != MEMORY_MANAGED)
    raise_argument(L, 1,
                   "managed memory expected, got %s memory; make it with {memory = \"managed\"}",
                   MEMORY_NAMES[memory]);
  return buffer;
}

/* A device, by default the buffer's; NULL for "host". */
static Device *check_place(lua_State *L, int index, const Buffer *buffer) {
  if (lua_isnoneornil(L, index)) return buffer_device(buffer);
  if (lua_type(L, index) != LUA_TSTRING) return check_device(L, index);
  check_choice(L, index, "location", (const char *const[]){"host", NULL});
  return NULL;
}

static CUmemLocation location_of(const Device *place) {
  return place ? (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = place->ordinal}
               : (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST};
}

static bool moves_pages(lua_State *L, Device *device) {
  int concurrent = 0;
  check_status(
      L, device_attribute(device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, &concurrent));
  return concurrent;
}

/* A hint changes no result, so one that the driver would refuse for these devices is left out. */
static bool takes_hint(lua_State *L, const Buffer *buffer, Device *device, Device *place) {
  return buffer->size && moves_pages(L, device) && (!place || moves_pages(L, place));
}

static Error *queue_prefetch(Stream *stream, const Buffer *buffer, const Device *place) {
  Use use = buffer_use(buffer, ACCESS_READ);
  Operation move = {.kind = OPERATION_COPY,
                    .name = "prefetch",
                    .bytes = use.range.end - use.range.begin,
                    .stream = stream,
                    .uses = &use,
                    .use_count = 1};
  return QUEUE(&move, MemPrefetchAsync, use.range.begin, move.bytes, location_of(place), 0,
               move.handle);
}

/* x:prefetch([location [, options]]) */
static int prefetch(lua_State *L) {
  check_no_more(L, 3);
  check_options(L, 3, (const char *const[]){"stream", NULL});
  Stream *stream = option_handle(L, 3, "stream", &STREAM_TYPE);
  const Buffer *buffer = check_managed(L);
  Device *place = check_place(L, 2, buffer);
  if (!stream) stream = stream_for_device(L, place ?: buffer_device(buffer));
  if (stream->device->runtime->recording)
    check_status(L, error_new("a graph cannot hold a prefetch; do it before graph:launch()"));
  if (takes_hint(L, buffer, stream->device, place))
    check_status(L, queue_prefetch(stream, buffer, place));
  lua_settop(L, 1);
  return 1;
}

/* x:advise(advice [, location]) */
static int advise(lua_State *L) {
  check_no_more(L, 3);
  const Buffer *buffer = check_managed(L);
  CUmem_advise advice = (CUmem_advise)(1 + check_choice(L, 2, "advice", ADVICE));
  Device *place = check_place(L, 3, buffer);
  Range range = buffer->range;
  if (takes_hint(L, buffer, buffer_device(buffer), place))
    check_status(L, DEVICE_CALL(buffer_device(buffer), MemAdvise, range.begin,
                                range.end - range.begin, advice, location_of(place)));
  lua_settop(L, 1);
  return 1;
}

void open_buffer_managed(lua_State *L) {
  static const luaL_Reg METHODS[] = {{"prefetch", prefetch}, {"advise", advise}, {NULL, NULL}};
  add_methods(L, &BUFFER_TYPE, METHODS);
}
