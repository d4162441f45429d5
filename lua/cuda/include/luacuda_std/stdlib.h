/* <stdlib.h>. NVRTC has the functions that a kernel can call built in. */
#pragma once

#define RAND_MAX 2147483647

typedef unsigned long ulong;

namespace std {
using ::free, ::labs, ::llabs, ::malloc;
}
