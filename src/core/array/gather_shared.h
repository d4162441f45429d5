/* What gather.c tells the kernel of gather.cuh. */
#pragma once

#include "core/runtime/mailbox_shared.h"

enum { THREADS = 256, DEPTH = 4, FORMAT_SIZE = 192 };

/* The axis that the indices count along, and the report of one that is out of its range. */
typedef struct Picked {
  long long length, stride;
  Reporter reporter;
  char format[FORMAT_SIZE];
} Picked;
