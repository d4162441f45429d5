/* What picking.c tells the kernels that include picking.cuh. */
#pragma once

#include "core/array/complaint_shared.h"
#include "core/kernel/loop_shared.h"

enum { WALK_THREADS = 256, WALK_DEPTH = 4 };

/* A loop over the picked elements, and the report of a position that is out of range. */
typedef struct Walk {
  long long count;
  int rank, is_narrow;
  LoopAxis axes[MAX_PAIR_RANK];
  Complaint complaint;
} Walk;

/* An operand of that loop. Strides count bytes. */
typedef struct Track {
  DEVICE_POINTER(char) start;
  long long strides[MAX_PAIR_RANK];
  long long length, stride, axis; /* for positions: of the axis that they count along */
} Track;

/* A kernel takes as many tracks as it needs. The first is the indexed buffer, at position 1 of each
 * picked axis; the second is where the elements go, or come from. */
enum { INDEXED_TRACK, ELEMENTS_TRACK, FIRST_POSITIONS_TRACK };
