/* NVIDIA's run-time compiler: where it is installed, and its functions. */
#pragma once

#include "driver/error.h"

#include <limits.h>
#include <nvrtc.h>
#include <stdint.h>

enum { TOOLKIT_MAX_INCLUDE_DIRS = 6 };

/* A CUDA toolkit, or NVIDIA's wheels. */
typedef struct Toolkit {
  char library[PATH_MAX]; /* libnvrtc, with links resolved */
  int64_t library_size, library_time;
  int include_dir_count;
  char include_dirs[TOOLKIT_MAX_INCLUDE_DIRS][PATH_MAX];
  char device_runtime[PATH_MAX]; /* libcudadevrt.a, or empty */
} Toolkit;

#define NVRTC_FUNCTIONS(X)                                                                         \
  X(GetErrorString)                                                                                \
  X(Version)                                                                                       \
  X(GetNumSupportedArchs)                                                                          \
  X(GetSupportedArchs)                                                                             \
  X(CreateProgram)                                                                                 \
  X(DestroyProgram)                                                                                \
  X(AddNameExpression)                                                                             \
  X(CompileProgram)                                                                                \
  X(GetLoweredName)                                                                                \
  X(GetProgramLogSize)                                                                             \
  X(GetProgramLog)                                                                                 \
  X(GetPTXSize)                                                                                    \
  X(GetPTX)                                                                                        \
  X(GetCUBINSize)                                                                                  \
  X(GetCUBIN)

typedef struct Nvrtc {
#define NVRTC_MEMBER(name) __typeof__(nvrtc##name) *name;
  NVRTC_FUNCTIONS(NVRTC_MEMBER)
#undef NVRTC_MEMBER
  int version; /* as CUDA counts: 12040 is 12.4 */
} Nvrtc;

/* Finds the files without loading them, once for the process. */
MUST_CHECK Error *nvrtc_locate(const Toolkit **toolkit);

/* Loads the library that nvrtc_locate found, once for the process. */
MUST_CHECK Error *nvrtc_load(const Nvrtc **nvrtc);
