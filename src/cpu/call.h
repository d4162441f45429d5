/* What every call into the CPU device shares: one lock over all of its state, and how it fails.
 * Unless a comment says otherwise, the functions of src/cpu are called with that lock held. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <sys/param.h>

#include "driver/driver.h"
#include "driver/error.h"

#define DRIVER_FUNCTION(name, version) __typeof__(*(PFN_cu##name##_v##version)0) cpu_##name;
#include "driver/functions.def"
#undef DRIVER_FUNCTION

typedef enum CallKind { CALL_ORDINARY, CALL_RELEASING, CALL_BEFORE_INIT } CallKind;

/* Opens an entry of the table. The lock is held until the function returns. */
#define ENTER_AS(kind)                                                                             \
  CUresult entered __attribute__((cleanup(cpu_leave))) = cpu_enter(__func__, kind);                \
  if (entered) return entered
#define ENTER() ENTER_AS(CALL_ORDINARY)
#define ENTER_TO_RELEASE() ENTER_AS(CALL_RELEASING)

#define CHECK(call)                                                                                \
  do {                                                                                             \
    CUresult checked = (call);                                                                     \
    if (checked) return checked;                                                                   \
  } while (0)

/* `code` is a CUDA_ERROR_ name without that prefix. */
#define FAIL(code, ...) (cpu_explain(CUDA_ERROR_##code, __VA_ARGS__), CUDA_ERROR_##code)
#define REQUIRE(condition, code, ...)                                                              \
  do {                                                                                             \
    if (!(condition)) return FAIL(code, __VA_ARGS__);                                              \
  } while (0)
#define REQUIRE_HOST_MEMORY(pointer) REQUIRE(pointer, OUT_OF_MEMORY, "not enough host memory")
#define NEEDS_GPU(what) FAIL(NOT_SUPPORTED, what " needs a GPU")

extern pthread_mutex_t cpu_lock;

/* Set while a thread runs a stream callback, which may not call the driver. */
extern _Thread_local bool cpu_in_callback;

CUresult cpu_enter(const char *function, CallKind kind);
void cpu_leave(const CUresult *entered);
CUresult cpu_mark_initialized(void);

/* Sets what this thread's GetErrorString says about `code`. Needs no lock. */
void cpu_explain(CUresult code, const char *format, ...) PRINTF_LIKE(2);

/* Consumes `error`, explains it and returns its code. NULL is success. */
CUresult cpu_result(Error *error);

/* Device pointers are host addresses. */
static inline char *cpu_pointer(uint64_t address) {
  return (char *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}
