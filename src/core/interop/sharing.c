/* Exporting and opening the driver's interprocess memory handles. */
#include "core/interop/sharing.h"

#include "core/interop/pointer.h"
#include "core/runtime/failed_checks.h"

#include <string.h>

static Error *unshareable(const char *kind) {
  return error_new("%s memory cannot be shared with another process; make the buffer, or a clone, "
                   "in device memory with {shareable = true}",
                   kind);
}

/* An empty buffer has no memory, and travels as its layout alone. */
Error *sharing_export(const Buffer *buffer, Shared *shared) {
  Device *device = buffer_device(buffer);
  Memory memory = buffer->allocation->placement.memory;
  *shared = (Shared){.read_only = buffer->allocation->resource.read_only, .layout = *buffer};
  shared->layout.allocation = NULL;
  shared->layout.address = 0;
  TRY(runtime_refuse_in_recording(device->runtime, "share a buffer"));
  if (memory != MEMORY_DEVICE) return unshareable(MEMORY_NAMES[memory]);
  TRY(DRIVER_CALL(device->driver, DeviceGetUuid, &shared->device, device->handle));
  if (!buffer->size) return NULL;

  Pointer pointer;
  TRY(pointer_describe(device->runtime, device, buffer->address, &pointer));
  if (pointer.pool) return unshareable("a pool's");
  shared->layout.address = pointer.offset;
  TRY(error_prefix(
      DEVICE_CALL(device, IpcGetMemHandle, &shared->memory, buffer->address - pointer.offset),
      "cannot share this memory"));
  Use use = buffer_use(buffer, shared->read_only ? ACCESS_READ : ACCESS_WRITE);
  return use_wait(use) ?: failed_checks_take(device->runtime, use_subject(use));
}

Error *sharing_find_device(Runtime *runtime, const Shared *shared, Device **device) {
  *device = NULL;
  for (int i = 0; i < runtime->device_count; i++) {
    CUuuid uuid;
    TRY(DRIVER_CALL(runtime->driver, DeviceGetUuid, &uuid, runtime->devices[i].handle));
    if (memcmp(&uuid, &shared->device, sizeof uuid) == 0) *device = &runtime->devices[i];
  }
  return NULL;
}

static void close_mapping(Allocation *allocation, void *base) {
  Device *device = allocation->resource.device;
  runtime_defer(device->runtime, DEVICE_CALL(device, IpcCloseMemHandle, (uintptr_t)base));
}

static Error *wrap_mapping(Device *device, CUdeviceptr base, bool read_only, Buffer *buffer) {
  CUdeviceptr start = 0;
  size_t size = 0;
  TRY(DEVICE_CALL(device, MemGetAddressRange, &start, &size, base));
  buffer->address += base;
  buffer_refresh(buffer);
  TRY(error_prefix(buffer_check_bounds(buffer, (Range){base, start + size}),
                   "the sharing handle does not fit its memory"));
  Wrapping wrapping = {.range = buffer->range,
                       .read_only = read_only,
                       .unmap = close_mapping,
                       .context = (void *)(uintptr_t)base}; /* NOLINT(performance-no-int-to-ptr) */
  return allocation_wrap(device, &wrapping, &buffer->allocation);
}

Error *sharing_open(Device *device, const Shared *shared, Buffer *buffer) {
  *buffer = shared->layout;
  if (!buffer->size)
    return buffer_wrap(device, buffer, (Borrowing){.read_only = shared->read_only});
  CUdeviceptr base = 0;
  TRY(error_prefix(DEVICE_CALL(device, IpcOpenMemHandle, &base, shared->memory,
                               CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
                   "cannot open the shared buffer, which another process on this machine must "
                   "still hold"));
  Error *error = wrap_mapping(device, base, shared->read_only, buffer);
  return error ? error_first(error, DEVICE_CALL(device, IpcCloseMemHandle, base)) : NULL;
}
