/* The functions of luacuda.h that exchange DLPack tensors. */
#include "bind/interop/host.h"

#include <dlpack/dlpack.h>

typedef struct Tensor {
  Export exported;
  DLManagedTensor managed;
} Tensor;

static const DLDeviceType DEVICE_TYPES[MEMORY_COUNT] = {
    [MEMORY_DEVICE] = kDLCUDA, [MEMORY_PINNED] = kDLCUDAHost, [MEMORY_MANAGED] = kDLCUDAManaged};

static DLDataType type_of(Dtype dtype) {
  return (DLDataType){(uint8_t)DTYPES[dtype].dlpack, (uint8_t)(8 * DTYPES[dtype].size), 1};
}

static Error *name_type(DLDataType type, const char **name) {
  for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    DLDataType known = type_of(dtype);
    *name = DTYPES[dtype].name;
    if (type.code == known.code && type.bits == known.bits && type.lanes == 1) return NULL;
  }
  return error_new("no dtype has type code %d, %d bits and %d lanes", type.code, type.bits,
                   type.lanes);
}

/* The driver tells what memory it is; PyTorch, for one, calls pinned memory kDLCPU. */
static Error *describe(const DLManagedTensor *managed, luacuda_Array *array) {
  if (!managed) return error_new("the tensor is NULL");
  const DLTensor *tensor = &managed->dl_tensor;
  DLDeviceType place = tensor->device.device_type;
  if (place != kDLCUDA && place != kDLCUDAHost && place != kDLCUDAManaged && place != kDLCPU)
    return error_new("device type %d is not CUDA's", (int)place);
  *array = (luacuda_Array){.data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL,
                           .rank = tensor->ndim,
                           .shape = tensor->shape,
                           .strides = tensor->strides};
  return name_type(tensor->dtype, &array->dtype);
}

static void delete_imported(void *context) {
  DLManagedTensor *managed = context;
  if (managed->deleter) managed->deleter(managed);
}

int luacuda_from_dlpack(lua_State *L, DLManagedTensor *tensor, luacuda_Stream stream) {
  luacuda_Array array;
  Error *error = describe(tensor, &array);
  if (error) return host_status(L, error_prefix(error, "%s", __func__));
  return host_lend(L, __func__, &array, stream, delete_imported, tensor, NULL);
}

static void delete_exported(DLManagedTensor *managed) { export_return(managed->manager_ctx); }

int luacuda_to_dlpack(lua_State *L, int index, luacuda_Stream stream, DLManagedTensor **tensor) {
  Export *exported = NULL;
  *tensor = NULL;
  Error *error = host_export(L, index, ACCESS_WRITE, stream, sizeof(Tensor), &exported);
  if (error) return host_status(L, error_prefix(error, "%s", __func__));
  Buffer *buffer = &exported->buffer;
  Memory memory = buffer->allocation->placement.memory;
  *tensor = &((Tensor *)exported)->managed;
  **tensor = (DLManagedTensor){
      .dl_tensor = {.data = buffer->size ? host_data(buffer) : NULL,
                    .device = {DEVICE_TYPES[memory],
                               memory == MEMORY_DEVICE ? buffer_device(buffer)->ordinal : 0},
                    .ndim = buffer->shape.rank,
                    .dtype = type_of(buffer->dtype),
                    .shape = buffer->shape.lengths,
                    .strides = buffer->strides},
      .manager_ctx = exported,
      .deleter = delete_exported};
  return LUA_OK;
}
