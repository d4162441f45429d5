/* Names and texts of results, and the particulars of each thread's latest failure. */
#include <stdio.h>

#include "cpu/call.h"

typedef struct Description {
  CUresult code;
  const char *name, *text;
} Description;

#define ROW(code, text)                                                                            \
  { code, #code, text }
static const Description DESCRIPTIONS[] = {
    ROW(CUDA_SUCCESS, "no error"),
    ROW(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ROW(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ROW(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialised"),
    ROW(CUDA_ERROR_DEINITIALIZED, "the driver is shutting down"),
    ROW(CUDA_ERROR_STUB_LIBRARY, "the driver is only a stub"),
    ROW(CUDA_ERROR_DEVICE_UNAVAILABLE, "the device is busy or unavailable"),
    ROW(CUDA_ERROR_NO_DEVICE, "there is no device"),
    ROW(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ROW(CUDA_ERROR_INVALID_IMAGE, "invalid kernel image"),
    ROW(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
    ROW(CUDA_ERROR_MAP_FAILED, "mapping failed"),
    ROW(CUDA_ERROR_UNMAP_FAILED, "unmapping failed"),
    ROW(CUDA_ERROR_ALREADY_MAPPED, "the resource is already mapped"),
    ROW(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image suits the device"),
    ROW(CUDA_ERROR_NOT_MAPPED, "the resource is not mapped"),
    ROW(CUDA_ERROR_ECC_UNCORRECTABLE, "uncorrectable memory error"),
    ROW(CUDA_ERROR_UNSUPPORTED_LIMIT, "the device has no such limit"),
    ROW(CUDA_ERROR_CONTEXT_ALREADY_IN_USE, "another thread is using the context"),
    ROW(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "these devices cannot reach each other"),
    ROW(CUDA_ERROR_INVALID_PTX, "the PTX did not compile"),
    ROW(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "there is no PTX compiler"),
    ROW(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    ROW(CUDA_ERROR_INVALID_SOURCE, "invalid kernel source"),
    ROW(CUDA_ERROR_FILE_NOT_FOUND, "file not found"),
    ROW(CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, "a shared object lacks a symbol"),
    ROW(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, "a shared object did not initialise"),
    ROW(CUDA_ERROR_OPERATING_SYSTEM, "a system call failed"),
    ROW(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
    ROW(CUDA_ERROR_ILLEGAL_STATE, "the resource is in the wrong state"),
    ROW(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
    ROW(CUDA_ERROR_NOT_READY, "the work has not finished"),
    ROW(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
    ROW(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch asks for too many resources"),
    ROW(CUDA_ERROR_LAUNCH_TIMEOUT, "the kernel was stopped before its end"),
    ROW(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is already enabled"),
    ROW(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "peer access is not enabled"),
    ROW(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, "the primary context is already active"),
    ROW(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
    ROW(CUDA_ERROR_ASSERT, "an assertion failed in a kernel"),
    ROW(CUDA_ERROR_TOO_MANY_PEERS, "too many peers"),
    ROW(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the memory is already registered"),
    ROW(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"),
    ROW(CUDA_ERROR_HARDWARE_STACK_ERROR, "a kernel broke its stack"),
    ROW(CUDA_ERROR_ILLEGAL_INSTRUCTION, "illegal instruction"),
    ROW(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    ROW(CUDA_ERROR_INVALID_ADDRESS_SPACE, "the operation does not suit the address space"),
    ROW(CUDA_ERROR_INVALID_PC, "invalid program counter"),
    ROW(CUDA_ERROR_LAUNCH_FAILED, "the kernel failed"),
    ROW(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "too many blocks for a cooperative launch"),
    ROW(CUDA_ERROR_NOT_PERMITTED, "operation not permitted"),
    ROW(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
    ROW(CUDA_ERROR_SYSTEM_NOT_READY, "the system is not ready"),
    ROW(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, "the driver and the kernel module differ"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not permitted during a capture"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error spoiled the capture"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_MERGE, "two captures would merge"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture began on another stream"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "the capture has work that was not joined"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a dependency would cross the capture's boundary"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the default stream would depend on a capture"),
    ROW(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture"),
    ROW(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread"),
    ROW(CUDA_ERROR_TIMEOUT, "the wait timed out"),
    ROW(CUDA_ERROR_INVALID_CLUSTER_SIZE, "invalid cluster size"),
    ROW(CUDA_ERROR_UNKNOWN, "unknown error"),
};

static _Thread_local struct {
  CUresult code;
  char text[2048];
} latest;

void cpu_explain(CUresult code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(latest.text, sizeof latest.text, format, arguments);
  va_end(arguments);
  latest.code = code;
}

CUresult cpu_result(Error *error) {
  if (!error) return CUDA_SUCCESS;
  CUresult code = error->code ? (CUresult)error->code : CUDA_ERROR_OUT_OF_MEMORY;
  cpu_explain(code, "%s", error->message);
  error_free(error);
  return code;
}

static Description describe(CUresult code) {
  for (size_t i = 0; i < sizeof DESCRIPTIONS / sizeof *DESCRIPTIONS; i++)
    if (DESCRIPTIONS[i].code == code) return DESCRIPTIONS[i];
  return (Description){0};
}

CUresult cpu_GetErrorName(CUresult code, const char **name) {
  *name = describe(code).name;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cpu_GetErrorString(CUresult code, const char **text) {
  if (code && code == latest.code) {
    latest.code = CUDA_SUCCESS;
    *text = latest.text;
  } else {
    *text = describe(code).text;
  }
  return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
