/* Importing another API's memory and semaphores. */
#include "core/interop/external.h"

#include "core/interop/pointer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static Error *duplicate(int descriptor, int *copy) {
  *copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (*copy >= 0) return NULL;
  return error_new("cannot use file descriptor %d: %s", descriptor, strerror(errno));
}

static void unmap(Allocation *allocation, void *handle) {
  Device *device = allocation->resource.device;
  runtime_defer(device->runtime, DEVICE_CALL(device, MemFree, allocation->resource.range.begin));
  runtime_defer(device->runtime, DEVICE_CALL(device, DestroyExternalMemory, handle));
}

static Error *map(Device *device, CUexternalMemory handle, size_t size, Allocation **memory) {
  CUdeviceptr address = 0;
  TRY(DEVICE_CALL(device, ExternalMemoryGetMappedBuffer, &address, handle,
                  &(CUDA_EXTERNAL_MEMORY_BUFFER_DESC){.size = size}));
  Wrapping wrapping = {.range = {address, address + size}, .unmap = unmap, .context = handle};
  Error *error = allocation_wrap(device, &wrapping, memory);
  return error ? error_first(error, DEVICE_CALL(device, MemFree, address)) : NULL;
}

Error *external_memory_import(Device *device, int descriptor, size_t size, bool dedicated,
                              Allocation **memory) {
  CUDA_EXTERNAL_MEMORY_HANDLE_DESC description = {
      .type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
      .size = size,
      .flags = dedicated ? CUDA_EXTERNAL_MEMORY_DEDICATED : 0};
  CUexternalMemory handle = NULL;
  TRY(duplicate(descriptor, &description.handle.fd));
  Error *error = DEVICE_CALL(device, ImportExternalMemory, &handle, &description);
  if (error)
    close(description.handle.fd);
  else if ((error = map(device, handle, size, memory)))
    error = error_first(error, DEVICE_CALL(device, DestroyExternalMemory, handle));
  return error_prefix(error, "cannot import file descriptor %d as %zu bytes of device %d's memory",
                      descriptor, size, device->ordinal);
}

Error *external_memory_view(Allocation *memory, size_t offset, bool read_only, Buffer *buffer) {
  Resource *whole = &memory->resource;
  buffer->address = whole->range.begin + offset;
  TRY(buffer_check_layout(buffer));
  TRY(buffer_check_bounds(buffer, whole->range));
  Wrapping wrapping = {.range = buffer->range, .read_only = read_only, .parent = whole};
  return allocation_wrap(whole->device, &wrapping, &buffer->allocation);
}

static void dispose_semaphore(Resource *resource) {
  Device *device = resource->device;
  runtime_defer(device->runtime,
                DEVICE_CALL(device, DestroyExternalSemaphore, ((Semaphore *)resource)->handle));
}

static const ResourceType SEMAPHORE = {.name = "semaphore", .dispose = dispose_semaphore};

static Error *import_handle(Device *device, int descriptor, Semaphore *semaphore) {
  CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC description = {
      .type = semaphore->timeline ? CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
                                  : CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD};
  TRY(duplicate(descriptor, &description.handle.fd));
  Error *error = DEVICE_CALL(device, ImportExternalSemaphore, &semaphore->handle, &description);
  if (error) close(description.handle.fd);
  return error_prefix(error, "cannot import file descriptor %d as a %s semaphore of device %d",
                      descriptor, semaphore->timeline ? "timeline" : "binary", device->ordinal);
}

Error *semaphore_import(Device *device, int descriptor, bool timeline, Semaphore **semaphore) {
  Semaphore *imported = malloc(sizeof *imported);
  if (!imported) return error_no_memory();
  imported->timeline = timeline;
  Error *error = import_handle(device, descriptor, imported);
  if (error) {
    free(imported);
    return error;
  }
  resource_init(&imported->resource, &SEMAPHORE, device);
  imported->resource.history = &device->runtime->foreign;
  *semaphore = imported;
  return NULL;
}

Error *semaphore_signal(Semaphore *semaphore, Stream *stream, uint64_t value) {
  Use use = resource_use(&semaphore->resource, ACCESS_WRITE);
  Operation step = {.kind = OPERATION_SIGNAL, .stream = stream, .uses = &use, .use_count = 1};
  CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS parameters = {.params.fence.value = value};
  return QUEUE(&step, SignalExternalSemaphoresAsync, &semaphore->handle, &parameters, 1,
               step.handle);
}

Error *semaphore_wait(Semaphore *semaphore, Stream *stream, uint64_t value) {
  Use use = resource_use(&semaphore->resource, ACCESS_WRITE);
  Operation step = {.kind = OPERATION_SIGNAL, .stream = stream, .uses = &use, .use_count = 1};
  CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS parameters = {.params.fence.value = value};
  return QUEUE(&step, WaitExternalSemaphoresAsync, &semaphore->handle, &parameters, 1, step.handle);
}
