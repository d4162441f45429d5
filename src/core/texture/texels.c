/* Which shapes and dtypes make an image, and how it lies in a buffer. */
#include "core/texture/texels.h"

static int x_axis(const Texels *texels) { return texels->shape.rank - 1 - (texels->channels > 1); }

static Error *check_channels(const Texels *texels) {
  const Shape *shape = &texels->shape;
  int channels = texels->channels;
  if (channels != 1 && channels != 2 && channels != 4)
    return error_new("a texel has 1, 2 or 4 channels, not %d%s", channels,
                     channels == 3 ? "; add a fourth" : "");
  if (channels > 1 && (!shape->rank || shape->lengths[shape->rank - 1] != channels))
    return error_new("with %d channels the shape must end in %d, and %s does not", channels,
                     channels, shape_text(shape).text);
  return NULL;
}

Error *texels_derive(Texels *texels) {
  const Shape *shape = &texels->shape;
  texels->format = (CUarray_format)DTYPES[texels->dtype].texel;
  if (!texels->format)
    return error_new("a texture holds float32, float16 or integers of up to 32 bits, not %s; "
                     "convert it with :astype",
                     DTYPES[texels->dtype].name);
  TRY(check_channels(texels));
  int last = x_axis(texels), most = 3 - texels->layered;
  texels->dimensions = last + 1 - texels->layered;
  if (texels->dimensions < 1 || texels->dimensions > most)
    return error_new("a texture has 1 to %d dimensions%s, and the shape %s gives it %d", most,
                     texels->layered ? " in each layer" : "", shape_text(shape).text,
                     texels->dimensions < 0 ? 0 : texels->dimensions);
  for (int axis = 0; axis < 3; axis++)
    texels->size[axis] = axis < texels->dimensions ? (size_t)shape->lengths[last - axis] : 1;
  if (texels->layered) texels->size[2] = (size_t)shape->lengths[0];
  if (!texels->size[0] || !texels->size[1] || !texels->size[2])
    return error_new("a texture cannot be empty, as the shape %s is", shape_text(shape).text);
  return NULL;
}

bool texels_halve(Texels *texels) {
  bool halved = false;
  for (int axis = 0; axis < texels->dimensions; axis++) {
    if (texels->size[axis] == 1) continue;
    texels->size[axis] /= 2;
    texels->shape.lengths[x_axis(texels) - axis] /= 2;
    halved = true;
  }
  return halved;
}

size_t texels_pitch(const Texels *texels, const Buffer *buffer) {
  size_t row_bytes = texels_row_bytes(texels), size = DTYPES[texels->dtype].size;
  if (buffer->contiguous) return row_bytes;
  int64_t row_length = (int64_t)(row_bytes / size);
  Buffer rows = *buffer;
  if (!buffer_reshape(&rows, &(Shape){2, {buffer->size / row_length, row_length}})) return 0;
  return buffer_is_pitched(&rows) ? (size_t)rows.strides[0] * size : 0;
}

Error *texels_check_limits(const Texels *texels, Device *device, const char *what,
                           const CUdevice_attribute limits[3]) {
  const char *const names[] = {"width", "height", texels->layered ? "number of layers" : "depth"};
  for (int axis = 0; axis < 3; axis++) {
    int limit = 0;
    if (!limits[axis]) continue;
    TRY(device_attribute(device, limits[axis], &limit));
    if (texels->size[axis] > (size_t)limit)
      return error_new("the %s of such a %s is at most %d on this device, not %zu", names[axis],
                       what, limit, texels->size[axis]);
  }
  return NULL;
}
