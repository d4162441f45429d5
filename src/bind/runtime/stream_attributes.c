/* A stream's attributes: how the driver waits for it, and copying them all. */
#include "bind/check.h"
#include "bind/open.h"
#include "bind/runtime/stream.h"

/* In the order of CUsynchronizationPolicy, which starts at 1. */
static const char *const POLICIES[] = {"auto", "spin", "yield", "blocking_sync", NULL};

CUstreamAttrValue get_stream_attribute(lua_State *L, int index, CUstreamAttrID id) {
  Stream *stream = check_handle(L, index, &STREAM_TYPE);
  CUstreamAttrValue value = {0};
  check_status(L, DEVICE_CALL(stream->device, StreamGetAttribute, stream->handle, id, &value));
  return value;
}

static void set_policy(lua_State *L, Stream *stream, CUsynchronizationPolicy policy) {
  check_status(L, DEVICE_CALL(stream->device, StreamSetAttribute, stream->handle,
                              CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY,
                              &(CUstreamAttrValue){.syncPolicy = policy}));
}

/* stream:set_synchronization_policy(policy) */
static int set_synchronization_policy(lua_State *L) {
  check_no_more(L, 2);
  Stream *stream = check_handle(L, 1, &STREAM_TYPE);
  set_policy(L, stream, (CUsynchronizationPolicy)(1 + check_choice(L, 2, "policy", POLICIES)));
  return 0;
}

static CUsynchronizationPolicy get_policy(lua_State *L, int index) {
  CUsynchronizationPolicy policy =
      get_stream_attribute(L, index, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY).syncPolicy;
  bool is_set = policy >= CU_SYNC_POLICY_AUTO && policy <= CU_SYNC_POLICY_BLOCKING_SYNC;
  return is_set ? policy : CU_SYNC_POLICY_AUTO;
}

/* stream:synchronization_policy() */
static int get_synchronization_policy(lua_State *L) {
  check_no_more(L, 1);
  lua_pushstring(L, POLICIES[get_policy(L, 1) - 1]);
  return 1;
}

/* stream:copy_attributes(source). cuStreamCopyAttributes would change the priority too. */
static int copy_attributes(lua_State *L) {
  check_no_more(L, 2);
  Stream *stream = check_handle(L, 1, &STREAM_TYPE), *source = check_handle(L, 2, &STREAM_TYPE);
  Device *device = stream->device;
  if (source->device != device)
    raise_argument(L, 2, "that stream is on device %d, and this one on device %d",
                   source->device->ordinal, device->ordinal);
  CUstreamAttrValue value = get_stream_attribute(L, 2, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW);
  check_status(L, stream_set_window(stream, value.accessPolicyWindow));
  set_policy(L, stream, get_policy(L, 2));
  return 0;
}

void open_stream_attributes(lua_State *L) {
  static const luaL_Reg METHODS[] = {
      {"synchronization_policy", get_synchronization_policy},
      {"set_synchronization_policy", set_synchronization_policy},
      {"copy_attributes", copy_attributes},
      {NULL, NULL},
  };
  add_methods(L, &STREAM_TYPE, METHODS);
}
