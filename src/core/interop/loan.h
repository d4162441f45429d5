/* Memory that a host application lends, and can take back whatever still refers to it. */
#pragma once

#include "core/runtime/buffer.h"

/* Gives a buffer an allocation as buffer_wrap does, ordered after the work now on the host's
 * stream. */
MUST_CHECK Error *loan_create(Device *device, Buffer *buffer, bool read_only, CUstream stream);

typedef struct LoanTerms {
  /* Optional. Runs once the loan has ended and nothing uses the memory. */
  void (*release)(void *context);
  void *context;
  Pacer *pacer; /* optional: what the bytes are charged to until `release` runs */
  /* If set, it receives the loan's name, and the loan lasts until it is reclaimed. */
  uint64_t *serial;
} LoanTerms;

/* On failure none of the terms holds. */
MUST_CHECK Error *loan_agree(Allocation *loan, LoanTerms terms);

/* buffer_wrap for an address from a script. It holds off the `release` of lent memory, and is
 * read-only if that is. If it overlaps a loan that can be reclaimed, it is a subloan. */
MUST_CHECK Error *loan_wrap(Device *device, Buffer *buffer, bool read_only);

/* Revokes the loan, unless it has ended, with the subloans that overlap it, and orders the host's
 * stream after the work on it. */
MUST_CHECK Error *loan_reclaim(Runtime *runtime, uint64_t serial, CUstream stream);

/* What to hold in order to keep the memory past a reclaim. Any other allocation is its own. */
Allocation *loan_memory(Allocation *allocation);
