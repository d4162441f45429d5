/* Broadcasting, and the plan of an elementwise kernel. */
#include "core/loop.h"

enum { WIDEST_ACCESS = 16, MAP_THREADS = 256, UNPACKED_DEPTH = 4 };

/* Leaves room in 32 bits for a step past the end. */
enum { NARROW_LIMIT = 1 << 30 };

static int64_t length_from_end(const Shape *shape, int back) {
  return back <= shape->rank ? shape->lengths[shape->rank - back] : 1;
}

static bool broadcast_pair(const Shape *a, const Shape *b, Shape *both) {
  Shape shape = a->rank < b->rank ? *b : *a;
  for (int back = 1; back <= shape.rank; back++) {
    int64_t first = length_from_end(a, back), second = length_from_end(b, back);
    if (first != second && first != 1 && second != 1) return false;
    shape.lengths[shape.rank - back] = first == 1 ? second : first;
  }
  *both = shape;
  return true;
}

Error *broadcast_shapes(const Buffer *views, int count, Shape *shape) {
  shape->rank = 0;
  for (const Buffer *view = views; view < views + count; view++) {
    if (broadcast_pair(shape, &view->shape, shape)) continue;
    const Buffer *other = views;
    while (broadcast_pair(&other->shape, &view->shape, shape)) other++;
    return error_new("shapes %s and %s do not broadcast", shape_text(&other->shape).text,
                     shape_text(&view->shape).text);
  }
  return NULL;
}

bool buffer_broadcast(Buffer *view, const Shape *shape) {
  if (view->shape.rank > shape->rank) return false;
  for (int back = 1; back <= shape->rank; back++) {
    int64_t length = length_from_end(&view->shape, back);
    if (length != 1 && length != length_from_end(shape, back)) return false;
    view->strides[shape->rank - back] = length == 1 ? 0 : view->strides[view->shape.rank - back];
  }
  view->shape = *shape;
  return true;
}

static void swap_with_first(Operands *operands, int index) {
  if (!index) return;
  Buffer first = operands->views[0];
  operands->views[0] = operands->views[index];
  operands->views[index] = first;
}

void loop_add_axes(Loop *loop, Space *space, Operands *operands, int lead) {
  swap_with_first(operands, lead);
  buffers_simplify(operands->views, (size_t)operands->count);
  swap_with_first(operands, lead);

  const Shape *shape = &operands->views[0].shape;
  space->count = operands->views[0].size;
  space->tail = 0;
  for (int axis = 0; axis < shape->rank; axis++, loop->form.rank++) {
    space->axes[axis].length = shape->lengths[axis];
    for (int i = 0; i < operands->count; i++)
      loop->operands[i].strides[loop->form.rank] =
          space->count == 1 ? 0 : operands->views[i].strides[axis];
  }
}

static bool is_aligned(const Form *form, const Operand *operand, const Buffer *view, uint32_t axis,
                       uint32_t width) {
  uint64_t offsets = view->address / DTYPES[view->dtype].size;
  for (uint32_t other = 0; other < form->rank; other++)
    if (other != axis) offsets |= (uint64_t)operand->strides[other];
  return offsets % width == 0;
}

void loop_pack(Loop *loop, Space *space, const Operands *operands, int first, uint32_t most) {
  Form *form = &loop->form;
  bool is_kept = space == &loop->kept;
  uint32_t axis = (is_kept ? form->kept_rank : form->rank) - 1, packed = 0, width = most;
  for (int i = first; i < operands->count; i++) {
    const Buffer *view = &operands->views[i];
    int64_t stride = loop->operands[i].strides[axis];
    if (!view->allocation || !stride) continue;
    if (stride != 1) return;
    packed |= 1U << i;
    while (width * DTYPES[view->dtype].size > WIDEST_ACCESS) width /= 2;
  }
  for (int i = first; i < operands->count; i++)
    if (packed >> i & 1 && !is_aligned(form, &loop->operands[i], &operands->views[i], axis, width))
      return;

  LoopAxis *row = &space->axes[is_kept ? axis : axis - form->kept_rank];
  bool may_have_tail = row == space->axes && axis == form->rank - 1;
  if (!packed || row->length < width || (row->length % width && !may_have_tail)) return;
  space->tail = row->length % width;
  space->count /= width;
  row->length /= width;
  form->packed_axis = axis;
  form->packed = packed;
  form->width = width;
}

/* For n below 2^31, n / length is (the high half of n * multiplier, plus n) >> shift. This is the
 * round-up method of Granlund and Montgomery. Nothing is divided by the first length. */
static void add_divisors(Space *space, uint32_t rank) {
  for (LoopAxis *axis = space->axes + 1; axis < space->axes + rank; axis++) {
    uint64_t length = (uint64_t)axis->length;
    for (axis->shift = 0; 1ULL << axis->shift < length;) axis->shift++;
    axis->multiplier = (uint32_t)((((1ULL << axis->shift) - length) << 32) / length + 1);
  }
}

static bool reaches_far(const Buffer *view) {
  return view->range.end - view->range.begin > NARROW_LIMIT * DTYPES[view->dtype].size;
}

void loop_finish(Loop *loop, const Operands *operands, int64_t size) {
  Form *form = &loop->form;
  form->is_wide = size > NARROW_LIMIT;
  for (int i = 0; i < operands->count; i++) {
    loop->operands[i].word = operands->views[i].address;
    form->is_wide |= reaches_far(&operands->views[i]);
  }
  if (form->is_wide) return;
  add_divisors(&loop->kept, form->kept_rank);
  add_divisors(&loop->reduced, form->rank - form->kept_rank);
}

void loop_plan_map(Loop *loop, Operands *operands, Launch *launch) {
  Form *form = &loop->form;
  *form = (Form){.width = 1, .depth = 1};
  loop_add_axes(loop, &loop->kept, operands, 0);
  form->kept_rank = form->rank;
  int64_t size = loop->kept.count;
  if (size >= LEAST_TUNED_SIZE && !operands->are_costly) {
    loop_pack(loop, &loop->kept, operands, 0, WIDEST_ACCESS);
    if (form->width == 1) form->depth = UNPACKED_DEPTH;
  }
  loop_finish(loop, operands, size);

  int64_t items = loop->kept.count + loop->kept.tail;
  launch->size.sizes[0] = ceiling_divide(items, (int64_t)MAP_THREADS * form->depth);
  launch->counts_blocks = true;
  launch->block = (Extent){1, {MAP_THREADS, 1, 1}};
}
