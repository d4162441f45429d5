/* Comes before every source. The headers in luacuda_std/ stand in for the C and C++ libraries,
 * which NVRTC lacks; nvcc includes these three without being asked. */
#include <luacuda_std/limits.h>
#include <luacuda_std/math.h>
#include <luacuda_std/stdint.h>

/* From <sys/types.h>, which nvcc brings in too. */
typedef unsigned short ushort;
typedef unsigned int uint;

/* The symbol of luacuda_probe<decltype(&kernel)> spells out the kernel's parameter types. */
template <class Function> __device__ char luacuda_probe;
