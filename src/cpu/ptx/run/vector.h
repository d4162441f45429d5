/* Loops over a row's lanes that the compiler turns into vector code. */
#pragma once

#include "cpu/ptx/program.h"

/* One copy of the function for each vector width, chosen when the library loads. A sanitizer is not
 * yet running at that moment. */
#if defined(__x86_64__) && __GNUC__ >= 12 && !defined(__SANITIZE_ADDRESS__) &&                     \
    !defined(__SANITIZE_THREAD__)
#define VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORIZED
#endif

/* Two rows are either the same or apart, so no lane depends on another. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

#define EVERY_LANE(lane) INDEPENDENT for (Value lane = 0; lane < PTX_WARP_SIZE; lane++)

/* All ones in the lanes of `lanes`. */
static inline Value lane_selector(Mask lanes, Value lane) { return -((Value)lanes >> lane & 1); }
