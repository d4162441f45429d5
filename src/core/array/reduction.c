/* How the threads of a reduction share its work. */
#include "core/array/reduction.h"

#include "core/base/integers.h"

#include <stdlib.h>

enum {
  BLOCK_THREADS = 512,
  WARP = 32,
  DEPTH = 4,
  WIDEST_ALONG = 8,       /* in elements; wider packs only take longer to compile */
  WIDEST_ACROSS = 4,      /* a block's totals must fit in shared memory */
  BUSY_THREADS = 1 << 18, /* enough to fill a large GPU */
  LONGEST_RUN = 32,
  SCRATCH_ALIGNMENT = 256
};

static int64_t power_of_two_from(int64_t least, int64_t most) {
  int64_t power = 1;
  while (power < least && 2 * power <= most) power *= 2;
  return power;
}

/* The argument with the most elements decides the order in which memory is read. */
static int find_lead(const Loop *loop) {
  int lead = 0;
  for (int i = 1; i <= loop->argument_count; i++)
    if (loop->views[i] && (!lead || loop->views[i]->size > loop->views[lead]->size)) lead = i;
  return lead;
}

/* A thread's run of items is as short as keeps the GPU full, since a short run is accurate and ends
 * soon, and as long as it takes to outweigh the block's work of joining the runs. */
static Pass plan_pass(int64_t outputs, int64_t items, bool runs_across, bool is_costly) {
  int64_t run = power_of_two_from(outputs * items / BUSY_THREADS, LONGEST_RUN);
  if (!is_costly) run = larger(run, DEPTH);
  int64_t lanes = ceiling_divide(items, run);
  /* A warp takes neighbouring items, or else each half of it neighbouring outputs. */
  if (!runs_across) lanes = larger(lanes, smaller(items / DEPTH, WARP));
  lanes = power_of_two_from(lanes, BLOCK_THREADS / (runs_across ? smaller(outputs, WARP / 2) : 1));
  /* Up to the longest run, a second launch costs more than it saves. */
  bool is_split = items > lanes * (is_costly ? run : LONGEST_RUN);
  int64_t span = is_split ? lanes * run : items;
  return (Pass){.items = items,
                .span = span,
                .parts = is_split ? ceiling_divide(items, span) : 1,
                .lanes = lanes,
                .slots = smaller(outputs, BLOCK_THREADS / lanes)};
}

/* Until reduction_queue, a pass's target counts from the start of the scratch memory. */
static void plan_passes(Reduction *reduction, const Loop *loop, int64_t length, size_t total_size) {
  int64_t outputs = reduction->outputs = loop->kept.count, items = loop->reduced.count;
  int64_t size = (int64_t)total_size * (reduction->runs_across ? loop->form.width : 1);
  reduction->pass_count = 0;
  reduction->scratch_size = 0;
  for (;;) {
    Pass *pass = &reduction->passes[reduction->pass_count++];
    *pass = plan_pass(outputs, items, reduction->runs_across,
                      loop->is_costly && pass == reduction->passes);
    pass->length = length;
    if (pass->parts == 1) return;
    items = pass->parts;
    pass->target = (CUdeviceptr)reduction->scratch_size;
    reduction->scratch_size +=
        ceiling_divide(outputs * items * size, SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT;
  }
}

void reduction_plan(Reduction *reduction, Loop *loop, uint32_t axes, size_t total_size) {
  Form *form = &loop->form;
  int lead = find_lead(loop);
  *form = (Form){.width = 1, .depth = loop->is_costly ? 1 : DEPTH};
  loop_add_axes(loop, &loop->kept, ~axes, lead);
  form->kept_rank = form->rank;
  loop_add_axes(loop, &loop->reduced, axes, lead);

  int64_t length = loop->reduced.count, size = loop->kept.count * length;
  int64_t across = llabs(loop->operands[lead].strides[form->kept_rank - 1]);
  int64_t along = llabs(loop->operands[lead].strides[form->rank - 1]);
  reduction->runs_across = across && (across < along || !along);
  form->packed_axis = (reduction->runs_across ? form->kept_rank : form->rank) - 1;
  if (size >= LEAST_TUNED_SIZE && !loop->is_costly)
    loop_pack(loop, reduction->runs_across ? &loop->kept : &loop->reduced, 1,
              1 + loop->argument_count, reduction->runs_across ? WIDEST_ACROSS : WIDEST_ALONG);
  loop_finish(loop, size);
  plan_passes(reduction, loop, length, total_size);
}

Error *reduction_queue(Reduction *reduction, CUdeviceptr scratch, Launch *launch,
                       const Kernel *kernel, void **parameters) {
  launch->counts_blocks = true;
  for (Pass *pass = reduction->passes; pass < reduction->passes + reduction->pass_count; pass++) {
    if (pass > reduction->passes) pass->source = pass[-1].target;
    if (pass->parts > 1) pass->target += scratch;
    launch->size.sizes[0] = pass->parts * ceiling_divide(reduction->outputs, pass->slots);
    launch->block = reduction->runs_across ? (Extent){2, {pass->slots, pass->lanes, 1}}
                                           : (Extent){2, {pass->lanes, pass->slots, 1}};
    parameters[0] = pass;
    TRY(launch_kernel(launch, kernel, parameters));
  }
  return NULL;
}
