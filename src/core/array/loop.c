/* Broadcasting, and the plan of an elementwise kernel. */
#include "core/array/loop.h"

#include "core/base/integers.h"

#include <stdlib.h>

enum { WIDEST_ACCESS = 16, MAP_THREADS = 256, UNPACKED_DEPTH = 4, TILE = 32 };

/* Leaves room in 32 bits for a step past the end. */
enum { NARROW_LIMIT = 1 << 30 };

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

/* Leaves out the axes of length 1, and returns how many remain. */
static int sort_axes(const Shape *shape, uint32_t axes, const Buffer *lead, int *order) {
  int count = 0;
  for (int axis = 0; axis < shape->rank; axis++) {
    if (!(axes >> axis & 1) || shape->lengths[axis] == 1) continue;
    int64_t stride = llabs(broadcast_stride(lead, shape, axis));
    int place = count++;
    for (; place && llabs(broadcast_stride(lead, shape, order[place - 1])) < stride; place--)
      order[place] = order[place - 1];
    order[place] = axis;
  }
  return count;
}

void loop_add_axes(Loop *loop, Space *space, uint32_t axes, int lead) {
  const Shape *shape = &loop->shape;
  int order[MAX_DIMENSIONS], count = sort_axes(shape, axes, loop->views[lead], order);
  uint32_t first = loop->form.rank, last = first;
  space->count = space->axes[0].length = 1;
  space->tail = 0;
  for (int i = 0; i < loop->count; i++) loop->operands[i].strides[first] = 0;
  for (int place = 0; place < count; place++) {
    int axis = order[place];
    int64_t length = shape->lengths[axis];
    bool merges = true;
    for (int i = 0; place && i < loop->count; i++)
      merges &=
          loop->operands[i].strides[last] == broadcast_stride(loop->views[i], shape, axis) * length;
    if (!merges) space->axes[++last - first].length = 1;
    for (int i = 0; i < loop->count; i++)
      loop->operands[i].strides[last] = broadcast_stride(loop->views[i], shape, axis);
    space->axes[last - first].length *= length;
    space->count *= length;
  }
  loop->form.rank = last + 1;
}

static bool is_aligned(const Loop *loop, int operand, uint32_t axis, uint32_t width) {
  const Buffer *view = loop->views[operand];
  uint64_t offsets = view->address / DTYPES[view->dtype].size;
  for (uint32_t other = 0; other < loop->form.rank; other++)
    if (other != axis) offsets |= (uint64_t)loop->operands[operand].strides[other];
  return offsets % width == 0;
}

void loop_pack(Loop *loop, Space *space, int first, int end, uint32_t widest) {
  Form *form = &loop->form;
  bool is_kept = space == &loop->kept;
  uint32_t axis = (is_kept ? form->kept_rank : form->rank) - 1, packed = 0, width = widest;
  for (int i = first; i < end; i++) {
    int64_t stride = loop->operands[i].strides[axis];
    if (!stride) continue;
    if (stride != 1) return;
    packed |= 1U << i;
    while (width * DTYPES[loop->views[i]->dtype].size > WIDEST_ACCESS) width /= 2;
  }
  for (int i = first; i < end; i++)
    if (packed >> i & 1 && !is_aligned(loop, i, axis, width)) return;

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

void loop_finish(Loop *loop, int64_t size) {
  Form *form = &loop->form;
  form->is_wide = size > NARROW_LIMIT;
  for (int i = 0; i < loop->count; i++)
    form->is_wide |= loop->views[i] && reaches_far(loop->views[i]);
  if (form->is_wide) return;
  add_divisors(&loop->kept, form->kept_rank);
  add_divisors(&loop->reduced, form->rank - form->kept_rank);
}

/* Finds an axis along which some argument is dense, though it is not along the last. */
static bool find_turned_axis(const Loop *loop, uint32_t *axis) {
  uint32_t last = loop->form.rank - 1;
  if (loop->kept.axes[last].length < TILE / 2) return false;
  for (int i = 1; i <= loop->argument_count; i++) {
    const int64_t *strides = loop->operands[i].strides;
    for (*axis = 0; *axis < last && llabs(strides[last]) > 1; ++*axis)
      if (llabs(strides[*axis]) == 1 && loop->kept.axes[*axis].length >= TILE / 2) return true;
  }
  return false;
}

static void swap(int64_t *a, int64_t *b) {
  int64_t old = *a;
  *a = *b;
  *b = old;
}

/* Row by row, a transposed argument would waste most of each memory access. */
static void tile(Loop *loop, uint32_t turned) {
  Space *space = &loop->kept;
  uint32_t before_last = loop->form.rank - 2;
  LoopAxis *rows = &space->axes[before_last], *columns = rows + 1;
  swap(&rows->length, &space->axes[turned].length);
  for (Operand *operand = loop->operands; operand < loop->operands + loop->count; operand++)
    swap(&operand->strides[before_last], &operand->strides[turned]);
  space->rows = rows->length;
  space->columns = columns->length;
  rows->length = ceiling_divide(space->rows, TILE);
  columns->length = ceiling_divide(space->columns, TILE);
  space->count = space->count / space->rows / space->columns * rows->length * columns->length;
  loop->form.is_tiled = true;
}

void loop_plan_map(Loop *loop, Launch *launch) {
  Form *form = &loop->form;
  *form = (Form){.width = 1, .depth = 1};
  loop_add_axes(loop, &loop->kept, ~0U, 0);
  form->kept_rank = form->rank;
  int64_t size = loop->kept.count;
  if (size >= LEAST_TUNED_SIZE && !loop->is_costly) {
    loop_pack(loop, &loop->kept, 0, loop->count, WIDEST_ACCESS);
    if (form->width == 1) form->depth = UNPACKED_DEPTH;
    uint32_t turned = 0;
    if (find_turned_axis(loop, &turned)) tile(loop, turned);
  }
  loop_finish(loop, size);

  int64_t items = loop->kept.count + loop->kept.tail;
  launch->size.sizes[0] =
      form->is_tiled ? items : ceiling_divide(items, (int64_t)MAP_THREADS * form->depth);
  launch->counts_blocks = true;
  launch->block = (Extent){1, {MAP_THREADS, 1, 1}};
}
