/* The text that carries a buffer to another process: one line of ASCII, with a checksum. */
#pragma once

#include "core/base/bytes.h"
#include "core/runtime/buffer.h"

typedef struct Shared {
  CUipcMemHandle memory;
  CUuuid device;
  bool read_only;
  Buffer layout; /* it has no allocation, and its address counts from the start of the memory */
} Shared;

typedef struct ShareHandle {
  char text[1024];
} ShareHandle;

ShareHandle share_handle_encode(const Shared *shared);

/* Ignores white space around the text. The layout is checked, and refreshed. */
MUST_CHECK Error *share_handle_decode(Bytes text, Shared *shared);
