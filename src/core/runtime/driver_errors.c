/* The wording of driver errors, and what a kernel's fault leaves behind. */
#include "core/runtime/driver_errors.h"

#include "core/runtime/device.h"

#include <stdio.h>
#include <string.h>

static const CUresult KERNEL_FAULTS[] = {
    CUDA_ERROR_ILLEGAL_ADDRESS,
    CUDA_ERROR_LAUNCH_TIMEOUT,
    CUDA_ERROR_ASSERT,
    CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_PC,
    CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUDA_ERROR_LAUNCH_FAILED,
    CUDA_ERROR_ECC_UNCORRECTABLE,
    CUDA_ERROR_MPS_CLIENT_TERMINATED,
    CUDA_ERROR_EXTERNAL_DEVICE,
    (CUresult)226, /* CUDA_ERROR_CONTAINED; CUDA 12.4's header lacks this and the next */
    (CUresult)721, /* CUDA_ERROR_TENSOR_MEMORY_LEAK */
};

static const char WATCHDOG_TEXT[] =
    "the display's watchdog stopped a kernel that ran for too long (CUDA_ERROR_LAUNCH_TIMEOUT): a "
    "GPU that drives a display allows each only a few seconds. Split the work into shorter "
    "launches, use a GPU whose kernel_exec_timeout attribute is 0, or turn the watchdog off "
    "(Option \"Interactive\" \"0\" in xorg.conf; TdrDelay in Windows, for WSL)";

static bool is_kernel_fault(CUresult result) {
  for (size_t i = 0; i < sizeof KERNEL_FAULTS / sizeof *KERNEL_FAULTS; i++)
    if (result == KERNEL_FAULTS[i]) return true;
  return false;
}

static size_t listed_suspects(const KernelFault *fault) {
  return fault->suspect_count < MAX_SUSPECTS ? fault->suspect_count : MAX_SUSPECTS;
}

void kernel_fault_add_suspect(KernelFault *fault, const char *kernel) {
  for (size_t i = listed_suspects(fault); i--;)
    if (*fault->suspects[i] == *kernel &&
        strncmp(fault->suspects[i], kernel, SUSPECT_NAME_SIZE - 1) == 0)
      return;
  char *slot = fault->suspects[fault->suspect_count++ % MAX_SUSPECTS];
  *(char *)mempcpy(slot, kernel, strnlen(kernel, SUSPECT_NAME_SIZE - 1)) = '\0';
}

typedef struct ResultText {
  const char *name, *meaning;
} ResultText;

static ResultText result_text(const Driver *driver, CUresult result) {
  /* By then libcuda cannot even name its errors. */
  if (result == CUDA_ERROR_DEINITIALIZED)
    return (ResultText){"CUDA_ERROR_DEINITIALIZED", "the driver has shut down with the process"};
  ResultText text;
  if (driver->GetErrorString(result, &text.meaning)) text.meaning = "no description";
  if (driver->GetErrorName(result, &text.name)) text.name = "CUDA_ERROR_UNKNOWN";
  return text;
}

Error *driver_error(const Driver *driver, CUresult result, const char *call) {
  if (!result) return NULL;
  ResultText text = result_text(driver, result);
  return error_with_code((int)result, "%s failed with %s: %s", call, text.name, text.meaning);
}

/* A context that a fault has ended answers every call with that fault. */
static bool has_ended(Device *device, CUresult fault) {
  const Driver *driver = device->driver;
  CUresult result = driver->CtxPushCurrent(device->context);
  if (result) return result == fault;
  size_t free_bytes, total_bytes;
  result = driver->MemGetInfo(&free_bytes, &total_bytes);
  CUcontext popped;
  driver->CtxPopCurrent(&popped);
  return result == fault;
}

static Error *fatal_fault(const KernelFault *fault, CUresult result, ResultText text) {
  char names[MAX_SUSPECTS * (SUSPECT_NAME_SIZE + 2) + 1] = "none by this Lua state", *end = names;
  for (size_t i = fault->suspect_count - listed_suspects(fault); i < fault->suspect_count; i++)
    end = stpcpy(stpcpy(end, end == names ? "" : ", "), fault->suspects[i % MAX_SUSPECTS]);
  const char *others = fault->suspect_count > MAX_SUSPECTS ? " and earlier ones" : "";
  if (result == CUDA_ERROR_LAUNCH_TIMEOUT)
    return error_with_code((int)result,
                           "%s. This ends CUDA for the whole process. Kernels launched since the "
                           "last good wait: %s%s",
                           WATCHDOG_TEXT, names, others);
  return error_with_code(
      (int)result,
      "a kernel faulted with %s: %s. This ends CUDA for the whole process. "
      "Kernels launched since the last good wait: %s%s. LUACUDA_SYNC=1 finds the "
      "launch, and LUACUDA_DEVICE=cpu the line in the kernel",
      text.name, text.meaning, names, others);
}

Error *device_error(Device *device, CUresult result, const char *call) {
  KernelFault *fault = &device->fault;
  if (result == CUDA_ERROR_NOT_INITIALIZED)
    return error_with_code((int)result, "CUDA cannot be used in a child forked from a process that "
                                        "has used it (CUDA_ERROR_NOT_INITIALIZED)");
  if (!is_kernel_fault(result)) return driver_error(device->driver, result, call);
  if (fault->fatal) return error_with_code(ERROR_OLD_FAULT, "earlier, %s", fault->last->message);

  ResultText text = result_text(device->driver, result);
  error_free(fault->last);
  fault->last = result == CUDA_ERROR_LAUNCH_TIMEOUT
                    ? error_with_code((int)result, "%s", WATCHDOG_TEXT)
                    : error_with_code((int)result, "%s (%s)", text.meaning, text.name);
  fault->fatal = device->context && has_ended(device, result);
  if (fault->fatal) {
    error_free(fault->last);
    fault->last = fatal_fault(fault, result, result_text(device->driver, result));
  }
  return error_with_code((int)result, "%s", fault->last->message);
}

bool error_is_old_news(const Error *error) {
  return error && (error->code == ERROR_OLD_FAULT || error->code == CUDA_ERROR_NOT_INITIALIZED ||
                   error->code == CUDA_ERROR_DEINITIALIZED);
}
