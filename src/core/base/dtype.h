/* The element types of buffers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum Dtype {
  DTYPE_BOOL,
  DTYPE_INT8,
  DTYPE_INT16,
  DTYPE_INT32,
  DTYPE_INT64,
  DTYPE_UINT8,
  DTYPE_UINT16,
  DTYPE_UINT32,
  DTYPE_UINT64,
  DTYPE_FLOAT16,
  DTYPE_BFLOAT16,
  DTYPE_FLOAT32,
  DTYPE_FLOAT64,
  DTYPE_COUNT
} Dtype;

typedef enum DtypeKind { KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT } DtypeKind;

typedef struct DtypeInfo {
  const char *name;        /* NumPy's */
  const char *c_name;      /* CUDA C++'s */
  const char *device_name; /* in generated code, which includes none of CUDA's headers */
  DtypeKind kind;
  size_t size;
  int64_t least, greatest; /* the Lua integers that an integer dtype takes */
} DtypeInfo;

extern const DtypeInfo DTYPES[DTYPE_COUNT];

bool dtype_from_name(const char *name, Dtype *dtype);

/* Elements need no alignment. Floats round to nearest, ties to even. The integer functions are
 * for the bool and integer kinds, and keep the low bits. */
void dtype_store_integer(Dtype dtype, void *element, int64_t value);
void dtype_store_float(Dtype dtype, void *element, double value);
int64_t dtype_load_integer(Dtype dtype, const void *element);
double dtype_load_float(Dtype dtype, const void *element);
