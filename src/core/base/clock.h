/* The host's monotonic clock. */
#pragma once

#include <stdint.h>

uint64_t clock_nanoseconds(void);

/* Some milliseconds behind, and several times quicker to read. */
uint64_t coarse_clock_nanoseconds(void);
