/* Comes before every source. The headers beside this one stand in for the C and C++ libraries,
 * which NVRTC lacks; nvcc includes these three without being asked. */
#include <limits.h>
#include <math.h>
#include <stdint.h>

/* The symbol of luacuda_probe<decltype(&kernel)> spells out the kernel's parameter types. */
template <class Function> __device__ char luacuda_probe;
