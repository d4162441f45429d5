/* The few calls of the CUDA runtime that the example and the manual make, on the hosts' driver. */
#include "host.h"

#include <cuda_runtime_api.h>

static const Driver *entered(void) {
  if (!current_context()) enter_device(0);
  return driver();
}

/* The two APIs number their errors alike. */
#define FORWARD(function, ...) (cudaError_t) entered()->function(__VA_ARGS__)

cudaError_t cudaMalloc(void **devPtr, size_t size) {
  return FORWARD(MemAlloc, (CUdeviceptr *)devPtr, size);
}

cudaError_t cudaFree(void *devPtr) { return FORWARD(MemFree, (CUdeviceptr)devPtr); }

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream) {
  return FORWARD(MemsetD8Async, (CUdeviceptr)devPtr, (unsigned char)value, count, stream);
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
  (void)kind;
  return FORWARD(MemcpyAsync, (CUdeviceptr)dst, (CUdeviceptr)src, count, stream);
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream) {
  return FORWARD(StreamCreateWithPriority, pStream, CU_STREAM_DEFAULT, 0);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return FORWARD(StreamSynchronize, stream);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return FORWARD(StreamDestroy, stream); }

const char *cudaGetErrorString(cudaError_t error) {
  const char *text = "unknown error";
  driver()->GetErrorString((CUresult)error, &text);
  return text;
}
