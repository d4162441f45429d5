/* Asking the driver about addresses, and checking foreign layouts against its answers. */
#include "core/interop/pointer.h"

#include <inttypes.h>

/* Past any address space, and far enough from 2^63 that sums of extents cannot overflow. */
#define MAX_EXTENT ((int64_t)1 << 57)

static char *host_address(CUdeviceptr address) {
  return (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

Error *pointer_describe(Runtime *runtime, Device *device, CUdeviceptr address, Pointer *pointer) {
  *pointer = (Pointer){0};
  if (!address) return NULL;
  unsigned type = 0, managed = 0;
  int ordinal = -1;
  CUpointer_attribute kind[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  TRY(DRIVER_CALL(runtime->driver, PointerGetAttributes, 3, kind,
                  (void *[]){&type, &managed, &ordinal}, address));
  if (!type) return NULL;
  pointer->known = true;
  pointer->memory = managed                      ? MEMORY_MANAGED
                    : type == CU_MEMORYTYPE_HOST ? MEMORY_PINNED
                                                 : MEMORY_DEVICE;
  if (ordinal >= 0 && ordinal < runtime->device_count) pointer->device = &runtime->devices[ordinal];
  if (!device || pointer->memory != MEMORY_PINNED) device = pointer->device ?: device;
  if (!device) return NULL;

  CUdeviceptr base = 0;
  CUpointer_attribute place[] = {
      CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
      CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
      CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void *answers[] = {&pointer->address, &pointer->host, &pointer->pool, &base, &pointer->size};
  TRY(DEVICE_CALL(device, PointerGetAttributes, 5, place, answers, address));
  /* Where pinned memory has two addresses, the start may be given as either. */
  CUdeviceptr offset = pointer->address - base;
  pointer->offset = offset < pointer->size ? offset : (uintptr_t)pointer->host - base;
  return NULL;
}

static bool multiply_within_extent(int64_t a, int64_t b, int64_t *product) {
  return !__builtin_mul_overflow(a, b, product) && *product <= MAX_EXTENT &&
         *product >= -MAX_EXTENT;
}

Error *buffer_check_layout(Buffer *buffer) {
  const DtypeInfo *dtype = &DTYPES[buffer->dtype];
  int64_t bytes = (int64_t)dtype->size, extent = 0;
  for (int axis = 0; axis < buffer->shape.rank; axis++) {
    int64_t length = buffer->shape.lengths[axis];
    if (length < 0) return error_new("shape %s is negative", shape_text(&buffer->shape).text);
    if (!multiply_within_extent(bytes, length ?: 1, &bytes) ||
        !multiply_within_extent(buffer->strides[axis], (length ?: 1) * (int64_t)dtype->size,
                                &extent))
      return error_new("shape %s with these strides spans more than any memory",
                       shape_text(&buffer->shape).text);
  }
  buffer_refresh(buffer);
  if (buffer->size && buffer->address % dtype->size)
    return error_new("0x%llx is not aligned for %s, which takes %zu bytes", buffer->address,
                     dtype->name, dtype->size);
  return NULL;
}

Error *buffer_check_bounds(const Buffer *buffer, Range range) {
  Range own = buffer->range;
  if (!buffer->size || (range.begin <= own.begin && own.begin < own.end && own.end <= range.end))
    return NULL;
  return error_new("shape %s of %s needs the bytes from offset %" PRId64 " up to %" PRId64
                   ", and the memory has %" PRIu64,
                   shape_text(&buffer->shape).text, DTYPES[buffer->dtype].name,
                   (int64_t)(own.begin - range.begin), (int64_t)(own.end - range.begin),
                   range.end - range.begin);
}

/* Where the host sees the lowest byte of a buffer whose first element it sees at `first`. */
static char *host_start(const Buffer *buffer, char *first) {
  return first - (buffer->address - buffer->range.begin);
}

static Allocation *find_holder(Runtime *runtime, CUdeviceptr address, bool also_borrowed) {
  Allocation *holder = NULL;
  for (int i = 0; i < runtime->device_count && !holder; i++)
    holder = allocation_index_find(&runtime->devices[i].allocation_index, address, also_borrowed);
  return holder;
}

/* Fills in what the wrapping's memory is and what it is part of, and moves `device` there. */
static Error *locate(Device **device, Buffer *buffer, bool extends_loan, Wrapping *wrapping) {
  Runtime *runtime = (*device)->runtime;
  CUdeviceptr given = buffer->address;
  Pointer pointer;
  TRY(pointer_describe(runtime, *device, given, &pointer));
  if (!pointer.known)
    return error_new("0x%llx is not in memory that CUDA knows: it has been freed, or is ordinary "
                     "host memory, which must be registered first",
                     given);
  if (!pointer.address)
    return error_new("0x%llx cannot be reached from the device's primary context", given);
  buffer->address = pointer.address;
  buffer_refresh(buffer);
  CUdeviceptr base = pointer.address - pointer.offset;
  TRY(buffer_check_bounds(buffer, (Range){base, base + pointer.size}));
  wrapping->memory = pointer.memory;
  if (pointer.memory == MEMORY_PINNED)
    wrapping->host = host_start(buffer, pointer.host);
  else
    *device = pointer.device ?: *device;

  bool in_own_pool = pointer.pool && pointer.pool == (*device)->pool;
  Allocation *holder = find_holder(runtime, pointer.address, extends_loan);
  if (holder ? !holder->resource.references : in_own_pool)
    return error_new("0x%llx is in a buffer that has been closed", given);
  if (!holder) return NULL;
  wrapping->parent = holder->parent ?: &holder->resource;
  wrapping->read_only |= wrapping->parent->read_only;
  *device = holder->resource.device;
  return buffer_check_bounds(buffer, wrapping->parent->range);
}

Error *buffer_wrap(Device *device, Buffer *buffer, Borrowing borrowing) {
  Wrapping wrapping = {.read_only = borrowing.read_only};
  buffer->allocation = NULL;
  TRY(buffer_check_layout(buffer));
  if (buffer->size) TRY(locate(&device, buffer, borrowing.extends_loan, &wrapping));
  wrapping.range = buffer->range;
  return allocation_wrap(device, &wrapping, &buffer->allocation);
}

static void unregister(Allocation *allocation, void *host) {
  Device *device = allocation->resource.device;
  runtime_defer(device->runtime, DEVICE_CALL(device, MemHostUnregister, host));
}

Error *buffer_register(Device *device, Buffer *buffer, bool read_only) {
  Wrapping wrapping = {.memory = MEMORY_PINNED, .read_only = read_only};
  buffer->allocation = NULL;
  TRY(buffer_check_layout(buffer));
  if (!buffer->size) return allocation_wrap(device, &wrapping, &buffer->allocation);

  /* Only a device with this attribute can pin pages that cannot be written. */
  int protects = 0;
  if (read_only)
    TRY(device_attribute(device, CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, &protects));
  Range range = buffer->range;
  char *host = host_address(range.begin);
  TRY(error_prefix(DEVICE_CALL(device, MemHostRegister, host, range.end - range.begin,
                               CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                                   (protects ? CU_MEMHOSTREGISTER_READ_ONLY : 0)),
                   "cannot pin %" PRIu64 " bytes at 0x%" PRIx64, range.end - range.begin,
                   range.begin));
  CUdeviceptr mapped = 0;
  Error *error = DEVICE_CALL(device, MemHostGetDevicePointer, &mapped, host, 0);
  buffer->address += mapped - range.begin;
  buffer_refresh(buffer);
  wrapping.range = buffer->range;
  wrapping.context = wrapping.host = host;
  wrapping.unmap = unregister;
  if (!error) error = allocation_wrap(device, &wrapping, &buffer->allocation);
  return error ? error_first(error, DEVICE_CALL(device, MemHostUnregister, host)) : NULL;
}
