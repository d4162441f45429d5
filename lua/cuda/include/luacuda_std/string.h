/* <string.h>. NVRTC has the functions that a kernel can call built in. */
#pragma once

namespace std {
using ::memcpy, ::memset;
}
