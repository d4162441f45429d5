/* The options and logs of the driver's own compiler. */
#include "core/kernel/jit.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

const JitSetting JIT_SETTINGS[JIT_SETTING_COUNT] = {
    {"max_registers", CU_JIT_MAX_REGISTERS, 16, 255},
    {"threads_per_block", CU_JIT_THREADS_PER_BLOCK, 1, 1024},
    {"optimization_level", CU_JIT_OPTIMIZATION_LEVEL, 0, 4},
    {"cache_mode", CU_JIT_CACHE_MODE, CU_JIT_CACHE_OPTION_NONE, CU_JIT_CACHE_OPTION_CA},
    {"debug_info", CU_JIT_GENERATE_DEBUG_INFO, 0, 1},
    {"line_info", CU_JIT_GENERATE_LINE_INFO, 0, 1},
    {"verbose", CU_JIT_LOG_VERBOSE, 0, 1},
    {"prefer_binary", CU_JIT_FALLBACK_STRATEGY, CU_PREFER_PTX, CU_PREFER_BINARY},
};

static void add(Jit *jit, CUjit_option option, uintptr_t value) {
  jit->options[jit->count] = option;
  jit->values[jit->count++] = (void *)value; /* NOLINT(performance-no-int-to-ptr) */
}

Jit *jit_new(const JitOptions *options, bool for_linker) {
  Jit *jit = calloc(1, sizeof *jit);
  if (!jit) return NULL;
  add(jit, CU_JIT_INFO_LOG_BUFFER, (uintptr_t)jit->notes);
  add(jit, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, JIT_LOG_SIZE - 1);
  add(jit, CU_JIT_ERROR_LOG_BUFFER, (uintptr_t)jit->errors);
  add(jit, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, JIT_LOG_SIZE - 1);
  for (size_t i = 0; i < JIT_SETTING_COUNT; i++) {
    CUjit_option option = JIT_SETTINGS[i].option;
    if (for_linker && option == CU_JIT_FALLBACK_STRATEGY) continue;
    if (options->is_set[i]) add(jit, option, options->values[i]);
  }
  return jit;
}

Error *jit_explain(const Jit *jit, Error *error) {
  if (!error || strstr(error->message, jit->errors)) return error;
  Error *explained = error_with_code(error->code, "%s\n%s", error->message, jit->errors);
  error_free(error);
  return explained;
}
