/* The little of cuBLAS that luacuda calls, opened at run time. It is declared here so that the
 * build needs none of cuBLAS's headers; its enumerations are passed as `int`. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

enum { CUBLAS_STATUS_ALLOC_FAILED = 3 };
enum { CUBLAS_OP_N = 0, CUBLAS_OP_T = 1 };
enum { CUBLAS_COMPUTE_32F = 68, CUBLAS_COMPUTE_64F = 70 };
enum { CUBLAS_R_32F = 0, CUBLAS_R_64F = 1, CUBLAS_R_16F = 2, CUBLAS_R_16BF = 14 };
enum { CUBLAS_GEMM_DEFAULT = -1, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16 };

typedef struct CublasContext *CublasHandle;

/* Each `int` result is a status, and 0 is success. */
typedef struct Cublas {
  const char *(*GetStatusName)(int status);
  int (*Create_v2)(CublasHandle *handle);
  int (*Destroy_v2)(CublasHandle handle);
  int (*SetMathMode)(CublasHandle handle, int mode);
  int (*SetStream_v2)(CublasHandle handle, CUstream stream);
  int (*SetWorkspace_v2)(CublasHandle handle, CUdeviceptr workspace, size_t size);
  int (*GemmStridedBatchedEx)(CublasHandle handle, int a_operation, int b_operation, int m, int n,
                              int k, const void *alpha, CUdeviceptr a, int a_type, int a_leading,
                              long long a_stride, CUdeviceptr b, int b_type, int b_leading,
                              long long b_stride, const void *beta, CUdeviceptr c, int c_type,
                              int c_leading, long long c_stride, int batch, int compute_type,
                              int algorithm);
} Cublas;

/* Loads it once for the process. NULL if it is not installed. */
const Cublas *cublas_load(void);
