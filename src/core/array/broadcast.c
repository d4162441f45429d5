/* Finding the shape that views stretch to. */
#include "core/array/broadcast.h"

static int64_t length_from_end(const Shape *shape, int back) {
  return back <= shape->rank ? shape->lengths[shape->rank - back] : 1;
}

static bool shapes_agree(const Shape *a, const Shape *b) {
  for (int back = 1; back <= a->rank; back++) {
    int64_t first = length_from_end(a, back), second = length_from_end(b, back);
    if (first != second && first != 1 && second != 1) return false;
  }
  return true;
}

bool shape_broadcasts_to(const Shape *shape, const Shape *target) {
  for (int back = 1; back <= shape->rank; back++) {
    int64_t length = length_from_end(shape, back);
    if (back > target->rank || (length != 1 && length != length_from_end(target, back)))
      return false;
  }
  return true;
}

static Error *refuse_shape(const Buffer *const *views, const Shape *shape) {
  while (!*views || shapes_agree(&(*views)->shape, shape)) views++;
  return error_new("shapes %s and %s do not broadcast", shape_text(&(*views)->shape).text,
                   shape_text(shape).text);
}

Error *broadcast_shapes(const Buffer *const *views, int count, Shape *shape) {
  shape->rank = 0;
  for (int i = 0; i < count; i++)
    if (views[i] && views[i]->shape.rank > shape->rank) shape->rank = views[i]->shape.rank;
  for (int back = 1; back <= shape->rank; back++) {
    int64_t common = 1;
    for (int i = 0; i < count; i++) {
      int64_t length = views[i] ? length_from_end(&views[i]->shape, back) : 1;
      if (common == 1) common = length;
      if (length != 1 && length != common) return refuse_shape(views, &views[i]->shape);
    }
    shape->lengths[shape->rank - back] = common;
  }
  return NULL;
}
