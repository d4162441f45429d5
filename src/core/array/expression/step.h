/* The pieces of C++ that expressions are made of. lua/cuda/array/ writes them. */
#pragma once

#include "core/base/dtype.h"

enum { MAX_ARITY = 3 };

/* One operation for one set of dtypes. */
typedef struct Step {
  const char *name;
  const char *code;   /* in which $1, $2... are the arguments; it has the dtype of the result */
  const char *source; /* of a script's function, which the code then calls; or NULL */
  uint32_t serial;    /* tells it from all other steps of the runtime */
  unsigned cost;      /* about how many instructions it takes */
  int arity;
  Dtype dtype, arguments[MAX_ARITY];
  bool has_loaded; /* a kernel of it alone has been seen in memory */
} Step;

/* A reduction: `lift` makes a total of each element, `join` one of two, and `finish` a result of
 * the last total and the count of elements. */
typedef struct Fold {
  Step lift, join, finish;
  /* `join` tells instead whether its first argument beats its second, and the last total is the
   * position of the first element that none beats. */
  bool searches;
  bool starts_at_zero; /* so that negative zeros give a positive one */
} Fold;
