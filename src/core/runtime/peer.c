/* Peer access is two grants: the context's, for plain memory, and the peer's pool's own. */
#include "core/runtime/peer.h"

static uint64_t bit_of(const Device *device) { return (uint64_t)1 << device->ordinal; }

Error *peer_is_possible(Device *device, Device *peer, bool *possible) {
  int answer = 0;
  TRY(DRIVER_CALL(device->driver, DeviceCanAccessPeer, &answer, device->handle, peer->handle));
  *possible = answer;
  return NULL;
}

/* Either way, the peer has a context afterwards. */
static Error *grant_pool(Device *device, Device *peer, CUmemAccess_flags flags) {
  bool has_pools = false;
  TRY(device_has_pools(peer, &has_pools));
  if (!has_pools) return device_enter(peer) ?: device_leave(peer, CUDA_SUCCESS, NULL);
  CUmemoryPool pool = NULL;
  TRY(device_pool(peer, &pool));
  CUmemAccessDesc grant = {{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->ordinal}, flags};
  return DEVICE_CALL(peer, MemPoolSetAccess, pool, &grant, 1);
}

/* The contexts are shared with the host and with other Lua states, which may have got there first.
 */
static Error *unless(CUresult harmless, Error *error) {
  if (!error || error->code != (int)harmless) return error;
  error_free(error);
  return NULL;
}

Error *peer_enable(Device *device, Device *peer) {
  if (peer_is_enabled(device, peer)) return NULL;
  bool possible = false;
  TRY(peer_is_possible(device, peer, &possible));
  if (!possible)
    return error_with_code(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED,
                           "device %d cannot reach the memory of device %d "
                           "(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED); copy_from and clone still can",
                           device->ordinal, peer->ordinal);
  TRY(grant_pool(device, peer, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
  Error *error = DEVICE_CALL(device, CtxEnablePeerAccess, peer->context, 0);
  device->own_peers = error ? device->own_peers & ~bit_of(peer) : device->own_peers | bit_of(peer);
  TRY(unless(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, error));
  device->peers |= bit_of(peer);
  return NULL;
}

Error *peer_disable(Device *device, Device *peer) {
  if (!peer_is_enabled(device, peer)) return NULL;
  TRY(device_synchronize(device));
  device->peers &= ~bit_of(peer);
  device->runtime->peer_losses++;
  TRY(grant_pool(device, peer, CU_MEM_ACCESS_FLAGS_PROT_NONE));
  if (!(device->own_peers & bit_of(peer))) return NULL;
  return unless(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
                DEVICE_CALL(device, CtxDisablePeerAccess, peer->context));
}
