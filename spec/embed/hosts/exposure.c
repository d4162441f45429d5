/* No recipe is left to read memory that a host can write. */
#include "host.h"

#include <dlpack/dlpack.h>

/* Leaves a global that a fused kernel has computed on its way, from `x`. */
#define PASS_THROUGH(name) name " = x * 2; (" name " + 1):sum() cuda.synchronize()"

CASE(unseen, "is read at once where a host has lent it, or holds it as a tensor") {
  enter_device(0);
  int32_t *memory = new_integers(1);
  CUstream stream = new_stream();
  lua_State *L = new_state();
  luacuda_Loan loan = lend_integers(L, memory, 1, stream, NULL);
  RUN(L, PASS_THROUGH("lent"));
  fill_integers(memory, 1, 50, stream);
  OK(L, luacuda_reclaim(L, loan, stream));

  DLManagedTensor *tensor;
  RUN(L, "x = cuda.array({3}, 'int32') " PASS_THROUGH("before") " return x");
  OK(L, luacuda_to_dlpack(L, -1, stream, &tensor));
  RUN(L, PASS_THROUGH("after"));
  fill_integers(tensor->dl_tensor.data, 1, 50, stream);
  CU(StreamSynchronize, stream);
  RUN(L, "assert(lent[1] == 2 and before[1] == 6 and after[1] == 6 and x[1] == 50)");
  tensor->deleter(tensor);
  lua_close(L);
}
