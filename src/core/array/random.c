/* Launches the kernel of src/core/array/random.cuh. */
#include "core/array/random.h"

#include "core/array/random_shared.h"
#include "core/base/integers.h"
#include "core/kernel/builtin.h"

enum { DRAWS_PER_BLOCK = THREADS * DRAWS_PER_THREAD };

_Static_assert(sizeof(RandomState) == RANDOM_STATE_LENGTH * sizeof(uint64_t), "the state fits");

static const char *const NAMES[] = {"uniform", "normal", "integers"};

Error *random_fill(Stream *stream, const Buffer *target, const Buffer *state, const Draw *draw) {
  const char *name = NAMES[draw->distribution];
  bool draws_integers = draw->distribution == DISTRIBUTION_INTEGERS;
  TRY(dtype_require(target->dtype, draws_integers ? INTEGER_KINDS : KIND_FLOAT, name));
  if (!target->size) return NULL;
  bool takes_64_bits = draws_integers || target->dtype == DTYPE_FLOAT64;
  int64_t draws = ceiling_divide(target->size, takes_64_bits ? 2 : 4);
  Request request = {draw->seed, target->size, draw->low, draw->high - draw->low + 1};
  CUdeviceptr counter = state->address, to = target->address;

  Launch launch;
  builtin_init(&launch, stream, name, ceiling_divide(draws, DRAWS_PER_BLOCK), THREADS);
  launch_add_use(&launch, buffer_update(state));
  launch_add_use(&launch, buffer_use(target, ACCESS_WRITE));
  return builtin_launch(&launch, (void *[]){&request, &counter, &to}, "core/array/random.cuh",
                        "generate<%s, %s>", name, DTYPES[target->dtype].device_name);
}
