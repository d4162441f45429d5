/* The functions of luacuda.h that share memory: lend, reclaim, acquire and release.
 *
 * Only lending makes a Lua value. The others run no Lua, so no lack of Lua memory can stop them. */
#include "bind/buffer/pending.h"
#include "bind/interop/host.h"
#include "bind/interop/pointer.h"
#include "bind/runtime/current.h"
#include "core/interop/loan.h"

typedef struct Lending {
  const char *caller;
  const luacuda_Array *array;
  CUstream stream;
  LoanTerms terms;
} Lending;

typedef struct Acquisition {
  Export exported;
  luacuda_Array array;
} Acquisition;

static Error *read_layout(const luacuda_Array *array, Buffer *buffer) {
  if (!array) return error_new("the array is NULL");
  if (!array->dtype || !dtype_from_name(array->dtype, &buffer->dtype))
    return error_new("unknown dtype '%s'", array->dtype ?: "(NULL)");
  int rank = buffer->shape.rank = array->rank;
  if (rank < 0 || rank > MAX_DIMENSIONS)
    return error_new("rank %d is out of range 0..%d", rank, MAX_DIMENSIONS);
  if (rank && !array->shape) return error_new("the shape is NULL, and the rank %d", rank);
  buffer->address = (uintptr_t)array->data;
  /* A product that wraps around belongs to a shape that buffer_wrap refuses. */
  uint64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    buffer->shape.lengths[axis] = array->shape[axis];
    buffer->strides[axis] = array->strides ? array->strides[axis] : (int64_t)stride;
    stride *= (uint64_t)array->shape[axis] ?: 1;
  }
  return NULL;
}

/* Memory that only the collector can give back paces it, as our own does. */
static Pacer *pace_gift(lua_State *L, const Buffer *buffer) {
  Device *device = buffer_device(buffer);
  Pacer *pacer = &device->runtime->gifts;
  pace_collector(L, pacer, device, buffer->allocation->placement.memory,
                 buffer->range.end - buffer->range.begin);
  return pacer;
}

static int lend(lua_State *L) {
  Lending *lending = lua_touserdata(L, 1);
  const char *caller = lending->caller;
  Device *device = current_device(L);
  Buffer *buffer = new_buffer_handle(L, device);
  check_status(L, error_prefix(read_layout(lending->array, buffer)
                                   ?: loan_create(device, buffer, lending->array->read_only != 0,
                                                  lending->stream),
                               "%s", caller));
  open_foreign_buffer(L);
  pacer_note_wait(&device->pacer);
  if (lending->terms.release && !lending->terms.serial) lending->terms.pacer = pace_gift(L, buffer);
  check_status(L, loan_agree(check_buffer(L, -1)->allocation, lending->terms));
  return 1;
}

int host_lend(lua_State *L, const char *caller, const luacuda_Array *array, CUstream stream,
              void (*release)(void *context), void *context, luacuda_Loan *loan) {
  if (loan) *loan = 0;
  Lending lending = {caller, array, stream, {release, context, .serial = loan}};
  return host_call(L, lend, &lending, 1);
}

int luacuda_lend(lua_State *L, const luacuda_Array *array, luacuda_Stream stream,
                 void (*release)(void *context), void *context, luacuda_Loan *loan) {
  return host_lend(L, __func__, array, stream, release, context, loan);
}

/* NULL before the module is opened and after it has shut down, when nothing is lent or acquired. */
static Runtime *find_runtime(lua_State *L) {
  const State *state = find_state(L);
  return state ? state->runtime : NULL;
}

int luacuda_reclaim(lua_State *L, luacuda_Loan loan, luacuda_Stream stream) {
  Runtime *runtime = find_runtime(L);
  if (!runtime) return LUA_OK;
  return host_status(L, error_prefix(loan_reclaim(runtime, loan, stream), "%s", __func__));
}

Error *host_export(lua_State *L, int index, Access access, CUstream stream, size_t size,
                   Export **created) {
  Handle *handle = to_handle(L, index, &BUFFER_TYPE);
  const Buffer *buffer = to_buffer_lazily(L, index);
  if (!buffer)
    return error_new("buffer expected at index %d, got %s", index,
                     !handle          ? luaL_typename(L, index)
                     : handle->object ? "a reclaimed buffer"
                                      : "a closed buffer");
  if (access == ACCESS_WRITE && buffer->allocation->resource.read_only)
    return error_new("the buffer is read-only, and this would let it be written");
  TRY(settle_buffer((BufferHandle *)handle));
  TRY(expose_buffer(buffer));
  return export_create(buffer, access, stream, size, created);
}

void *host_data(const Buffer *buffer) {
  if (buffer->allocation->host) return buffer_host_address(buffer);
  return (void *)(uintptr_t)buffer->address; /* NOLINT(performance-no-int-to-ptr) */
}

int luacuda_acquire(lua_State *L, int index, luacuda_Access access, luacuda_Stream stream,
                    const luacuda_Array **array) {
  Export *exported = NULL;
  *array = NULL;
  Error *error = host_export(L, index, access == LUACUDA_READ ? ACCESS_READ : ACCESS_WRITE, stream,
                             sizeof(Acquisition), &exported);
  if (error) return host_status(L, error_prefix(error, "%s", __func__));
  export_acquire(exported);
  const Buffer *buffer = &exported->buffer;
  Acquisition *acquisition = (Acquisition *)exported;
  acquisition->array = (luacuda_Array){.data = host_data(buffer),
                                       .dtype = DTYPES[buffer->dtype].name,
                                       .rank = buffer->shape.rank,
                                       .shape = buffer->shape.lengths,
                                       .strides = buffer->strides,
                                       .read_only = access == LUACUDA_READ};
  *array = &acquisition->array;
  return LUA_OK;
}

int luacuda_release(lua_State *L, const luacuda_Array *array, luacuda_Stream stream) {
  Runtime *runtime = find_runtime(L);
  if (!runtime || !array) return LUA_OK;
  const Export *exported = &LIST_MEMBER(array, Acquisition, array)->exported;
  return host_status(L, error_prefix(export_release(runtime, exported, stream), "%s", __func__));
}
