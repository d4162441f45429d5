#include "a.h"
#if __has_include(<b.h>)
#include NAME
#endif
extern "C" __global__ void __launch_bounds__(64) k(int *x) { R"(x)"; }
