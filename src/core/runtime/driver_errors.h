/* Turns the driver's result codes into errors, and names the suspects when a kernel faults. */
#pragma once

#include "driver/driver.h"
#include "driver/error.h"

typedef struct Device Device;

enum { MAX_SUSPECTS = 8, SUSPECT_NAME_SIZE = 64 };

typedef struct KernelFault {
  Error *last; /* the latest fault of a kernel, or NULL */
  bool fatal;  /* it has ended CUDA for the process */
  size_t suspect_count;
  char suspects[MAX_SUSPECTS][SUSPECT_NAME_SIZE]; /* a ring of the latest different kernels */
} KernelFault;

void kernel_fault_add_suspect(KernelFault *fault, const char *kernel);

/* Both give NULL for CUDA_SUCCESS. `call` is the driver function's name. */
Error *driver_error(const Driver *driver, CUresult result, const char *call);
Error *device_error(Device *device, CUresult result, const char *call);

/* The code of the error that every call gives after the one that told of a fatal fault. */
enum { ERROR_OLD_FAULT = -2 };

/* Whether the error only says that CUDA is over: a fault that was told, a fork, or the driver's
 * shutdown. Clean-up keeps quiet about these. */
bool error_is_old_news(const Error *error);
