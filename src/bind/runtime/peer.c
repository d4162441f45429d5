/* The methods of cuda.Device that concern another device. */
#include "core/runtime/peer.h"

#include "bind/check.h"
#include "bind/open.h"
#include "bind/runtime/device.h"

/* In the order of CUdevice_P2PAttribute, which starts at 1. */
static const char *const ATTRIBUTES[] = {"performance_rank",
                                         "access_supported",
                                         "native_atomic_supported",
                                         "cuda_array_access_supported",
                                         "only_partial_native_atomic_supported",
                                         NULL};

static Device *check_peer(lua_State *L, const Device *device) {
  Device *peer = check_device(L, 2);
  if (peer == device) raise_argument(L, 2, "device %d is not its own peer", peer->ordinal);
  return peer;
}

/* device:can_access_peer(peer) */
static int can_access(lua_State *L) {
  check_no_more(L, 2);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  bool possible = false;
  check_status(L, peer_is_possible(device, check_device(L, 2), &possible));
  lua_pushboolean(L, possible);
  return 1;
}

/* device:enable_peer_access(peer) */
static int enable(lua_State *L) {
  check_no_more(L, 2);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  check_status(L, peer_enable(device, check_peer(L, device)));
  return 0;
}

/* device:disable_peer_access(peer) */
static int disable(lua_State *L) {
  check_no_more(L, 2);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  check_status(L, peer_disable(device, check_peer(L, device)));
  check_deferred(L);
  return 0;
}

/* device:peers() */
static int list_peers(lua_State *L) {
  check_no_more(L, 1);
  Device *device = check_handle(L, 1, &DEVICE_TYPE);
  Runtime *runtime = device->runtime;
  lua_newtable(L);
  for (int i = 0, count = 0; i < runtime->device_count; i++) {
    if (!peer_is_enabled(device, &runtime->devices[i])) continue;
    push_device(L, &runtime->devices[i]);
    lua_rawseti(L, -2, ++count);
  }
  return 1;
}

/* device:peer_attribute(peer, name) */
static int attribute(lua_State *L) {
  check_no_more(L, 3);
  Device *device = check_handle(L, 1, &DEVICE_TYPE), *peer = check_peer(L, device);
  int number = 1 + check_choice(L, 3, "peer attribute", ATTRIBUTES), value = 0;
  check_status(L, DRIVER_CALL(device->driver, DeviceGetP2PAttribute, &value,
                              (CUdevice_P2PAttribute)number, device->handle, peer->handle));
  lua_pushinteger(L, value);
  return 1;
}

void open_peer(lua_State *L) {
  static const luaL_Reg METHODS[] = {
      {"can_access_peer", can_access},  {"enable_peer_access", enable},
      {"disable_peer_access", disable}, {"peers", list_peers},
      {"peer_attribute", attribute},    {NULL, NULL},
  };
  add_methods(L, &DEVICE_TYPE, METHODS);
}
