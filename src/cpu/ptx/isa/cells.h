/* Reads and writes a kernel's memory. Kernels may race, as they do on a GPU, so every access is
 * atomic to the host; a relaxed one costs no more than a plain one. */
#pragma once

#include "cpu/ptx/program.h"

static inline Value cell_load(const char *cell, uint32_t size, int order) {
  switch (size) {
  case 1: return __atomic_load_n((const uint8_t *)cell, order);
  case 2: return __atomic_load_n((const uint16_t *)cell, order);
  case 4: return __atomic_load_n((const uint32_t *)cell, order);
  default: return __atomic_load_n((const uint64_t *)cell, order);
  }
}

static inline void cell_store(char *cell, uint32_t size, Value value, int order) {
  switch (size) {
  case 1: __atomic_store_n((uint8_t *)cell, (uint8_t)value, order); break;
  case 2: __atomic_store_n((uint16_t *)cell, (uint16_t)value, order); break;
  case 4: __atomic_store_n((uint32_t *)cell, (uint32_t)value, order); break;
  default: __atomic_store_n((uint64_t *)cell, value, order);
  }
}

static inline bool cell_replace(char *cell, uint32_t size, Value old, Value value) {
  switch (size) {
  case 2: return __sync_bool_compare_and_swap((uint16_t *)cell, (uint16_t)old, (uint16_t)value);
  case 4: return __sync_bool_compare_and_swap((uint32_t *)cell, (uint32_t)old, (uint32_t)value);
  default: return __sync_bool_compare_and_swap((uint64_t *)cell, old, value);
  }
}
