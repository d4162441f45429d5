/* One axis of a loop, as both the host and the device read it. */
#pragma once

typedef struct LoopAxis {
  long long length;
  unsigned multiplier, shift; /* to divide a number below 2^31 by the length */
} LoopAxis;
