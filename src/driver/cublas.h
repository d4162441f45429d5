/* The little of cuBLAS that luacuda calls, opened at run time. It is declared here so that the
 * build needs none of cuBLAS's headers; its enumerations are passed as `int`. */
#pragma once

#include "driver/library.h"

#include <cuda.h>

enum { CUBLAS_STATUS_ALLOC_FAILED = 3 };
enum { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1 };
enum { CUBLAS_COMPUTE_32F = 68, CUBLAS_COMPUTE_64F = 70 };
enum { CUBLAS_GEMM_DEFAULT = -1, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16 };

typedef struct CublasContext *CublasHandle;

typedef struct Cublas {
#define FUNCTION(result, name, ...) result (*name)(__VA_ARGS__);
#include "driver/cublas.def"
#undef FUNCTION
} Cublas;

MUST_CHECK Error *cublas_load(Machine machine, const Cublas **cublas);
