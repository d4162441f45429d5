/* Checking where operands live, and that targets can be written. */
#include "bind/array/operands.h"

#include "bind/kernel/launch.h"
#include "bind/runtime/current.h"
#include "core/transfer/copy.h"

/* Every device can reach pinned and managed memory, so device memory has the first say. */
Device *home_device(lua_State *L, const Buffer *const *views, int count) {
  Device *device = NULL;
  for (int i = 0; i < count; i++) {
    if (!views[i]) continue;
    if (views[i]->allocation->placement.memory == MEMORY_DEVICE) return buffer_device(views[i]);
    if (!device) device = buffer_device(views[i]);
  }
  return device ?: current_device(L);
}

Buffer *check_operand(lua_State *L, int index, const Device *device) {
  Buffer *buffer = check_buffer(L, index);
  if (!kernel_can_use(buffer, device, ACCESS_READ))
    raise_argument(L, index, "cannot read %s", describe_unusable(L, buffer, device));
  return buffer;
}

Buffer *check_target(lua_State *L, int index, const Device *device) {
  Buffer *buffer = check_buffer(L, index);
  if (!kernel_can_use(buffer, device, ACCESS_WRITE))
    raise_error(L, "cannot write the result to %s", describe_unusable(L, buffer, device));
  return buffer;
}

const Buffer *check_out(lua_State *L, int index, const Device *device, Dtype dtype,
                        const Shape *shape) {
  const Buffer *out = check_target(L, index, device);
  if (shape->rank ? !shapes_equal(&out->shape, shape) : out->size != 1)
    raise_error(L, "bad option 'out' (shape %s expected, got %s)", shape_text(shape).text,
                shape_text(&out->shape).text);
  if (out->dtype != dtype)
    raise_error(L, "bad option 'out' (%s buffer expected, got %s)", DTYPES[dtype].name,
                DTYPES[out->dtype].name);
  return out;
}

int resolve_axis(lua_State *L, lua_Integer axis, const Shape *shape) {
  if (axis == 0 || axis > shape->rank || axis < -shape->rank)
    raise_error(L, "axis %lld is out of range for shape %s; axes count from 1", (long long)axis,
                shape_text(shape).text);
  return (int)(axis > 0 ? axis - 1 : shape->rank + axis);
}

void move_into_place(lua_State *L, int target, int source) {
  const Buffer *from = check_buffer(L, source);
  Stream *stream = stream_for_device(L, buffer_device(from));
  check_status(L, buffer_copy(stream, check_buffer(L, target), from));
  close_handle(lua_touserdata(L, source));
  lua_pushvalue(L, target);
}
