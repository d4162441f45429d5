/* What a built-in kernel needs to report a failed check. */
#pragma once

#include "core/runtime/mailbox_shared.h"

enum { FORMAT_SIZE = 224 };

typedef struct Complaint {
  Reporter reporter;
  char format[FORMAT_SIZE]; /* empty if there is nothing to report */
} Complaint;
