/* The buffer that a stream's kernels keep in the L2 cache. */
#include "bind/buffer/buffer.h"
#include "bind/open.h"
#include "bind/runtime/stream.h"
#include "bind/table.h"

/* In the order of CUaccessProperty. */
static const char *const PROPERTIES[] = {"normal", "streaming", "persisting", NULL};

static CUaccessPolicyWindow check_window(lua_State *L, Device *device) {
  lua_Number ratio = option_number(L, 3, "hit_ratio", 1);
  int hit = option_choice(L, 3, "hit", PROPERTIES, CU_ACCESS_PROPERTY_PERSISTING);
  int miss = option_choice(L, 3, "miss", PROPERTIES, CU_ACCESS_PROPERTY_STREAMING);
  if (!(ratio >= 0 && ratio <= 1) && push_option(L, 3, "hit_ratio"))
    raise_option(L, "hit_ratio", "number from 0 to 1");
  if (miss == CU_ACCESS_PROPERTY_PERSISTING) raise_argument(L, 3, "misses cannot be persisting");

  const Buffer *buffer = check_buffer(L, 2);
  size_t bytes = buffer->range.end - buffer->range.begin;
  int limit = 0;
  check_status(L,
               device_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, &limit));
  if (bytes > (size_t)limit)
    raise_argument(L, 2, "the buffer spans %zu bytes, and a window on this device at most %d",
                   bytes, limit);
  if (!allocation_is_reachable(buffer->allocation, device))
    raise_argument(L, 2, "the buffer is on device %d, and the stream on device %d",
                   buffer_device(buffer)->ordinal, device->ordinal);
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  return (CUaccessPolicyWindow){(void *)(uintptr_t)buffer->range.begin, bytes, (float)ratio,
                                (CUaccessProperty)hit, (CUaccessProperty)miss};
}

/* stream:set_l2_window(buffer [, options]) */
static int set_l2_window(lua_State *L) {
  check_no_more(L, 3);
  check_options(L, 3, (const char *const[]){"hit_ratio", "hit", "miss", NULL});
  Stream *stream = check_handle(L, 1, &STREAM_TYPE);
  CUaccessPolicyWindow window = {0};
  if (!lua_isnil(L, 2)) window = check_window(L, stream->device);
  check_status(L, stream_set_window(stream, window));
  return 0;
}

/* stream:l2_window() */
static int get_l2_window(lua_State *L) {
  check_no_more(L, 1);
  CUaccessPolicyWindow window =
      get_stream_attribute(L, 1, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW).accessPolicyWindow;
  if (!window.num_bytes) {
    lua_pushnil(L);
    return 1;
  }
  lua_createtable(L, 0, 5);
  set_integer_field(L, "ptr", (lua_Integer)(uintptr_t)window.base_ptr);
  set_integer_field(L, "nbytes", (lua_Integer)window.num_bytes);
  set_number_field(L, "hit_ratio", window.hitRatio);
  set_string_field(L, "hit", PROPERTIES[window.hitProp]);
  set_string_field(L, "miss", PROPERTIES[window.missProp]);
  return 1;
}

void open_l2_window(lua_State *L) {
  static const luaL_Reg METHODS[] = {
      {"l2_window", get_l2_window}, {"set_l2_window", set_l2_window}, {NULL, NULL}};
  add_methods(L, &STREAM_TYPE, METHODS);
}
