/* <stdio.h>. NVRTC has printf built in. */
#pragma once

namespace std {
using ::printf;
}
