/* The options and logs of the driver's own compiler, which finishes PTX and links. */
#pragma once

#include "core/base/bytes.h"
#include "driver/driver.h"

enum { JIT_SETTING_COUNT = 8, JIT_LOG_SIZE = 16384 };

typedef struct JitSetting {
  const char *name;
  CUjit_option option;
  unsigned least, greatest; /* 0 and 1 for a switch */
} JitSetting;

extern const JitSetting JIT_SETTINGS[JIT_SETTING_COUNT];

/* By position in JIT_SETTINGS. Zeroed memory sets none. */
typedef struct JitOptions {
  bool is_set[JIT_SETTING_COUNT];
  unsigned values[JIT_SETTING_COUNT];
} JitOptions;

/* The arguments of cuModuleLoadDataEx or cuLinkCreate, and the logs that they fill. */
typedef struct Jit {
  unsigned count;
  CUjit_option options[JIT_SETTING_COUNT + 4];
  void *values[JIT_SETTING_COUNT + 4];
  char notes[JIT_LOG_SIZE], errors[JIT_LOG_SIZE];
} Jit;

/* For the caller to free; NULL with no memory. A linker gets only the options that it allows. */
Jit *jit_new(const JitOptions *options, bool for_linker);

/* Consumes `error`, and returns it with the error log added. NULL stays NULL. */
Error *jit_explain(const Jit *jit, Error *error);
