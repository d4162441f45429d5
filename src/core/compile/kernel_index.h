/* Finds an image's kernels by a full name, without looking at each. */
#pragma once

#include "core/compile/signature.h"

typedef struct KernelKey {
  const char *text; /* a symbol, a name or an expression */
  size_t kernel;
} KernelKey;

/* Zeroed memory is an empty index. It points into the signatures, which must stay where they are.
 */
typedef struct KernelIndex {
  KernelKey *keys; /* sorted */
  size_t count;
} KernelIndex;

/* Replaces what the index holds. */
MUST_CHECK Error *kernel_index_build(KernelIndex *index, const Signature *kernels, size_t count);

/* The keys that equal `text` but for spaces, in the kernels' order. */
const KernelKey *kernel_index_find(const KernelIndex *index, const char *text, size_t *count);
