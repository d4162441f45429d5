/* Memory and semaphores that another API, such as Vulkan, exports as file descriptors. The driver
 * is given a duplicate, so a descriptor stays its caller's. */
#pragma once

#include "core/runtime/buffer.h"

/* Maps all of the memory. */
MUST_CHECK Error *external_memory_import(Device *device, int descriptor, size_t size,
                                         bool dedicated, Allocation **memory);

/* Gives a new allocation to a buffer that has only its dtype, shape and strides. */
MUST_CHECK Error *external_memory_view(Allocation *memory, size_t offset, bool read_only,
                                       Buffer *buffer);

typedef struct Semaphore {
  Resource resource;
  CUexternalSemaphore handle;
  bool timeline;
} Semaphore;

MUST_CHECK Error *semaphore_import(Device *device, int descriptor, bool timeline,
                                   Semaphore **semaphore);

/* Nothing tells which memory a semaphore guards, so each of these is ordered as a write to all the
 * memory that luacuda did not allocate. A binary semaphore ignores `value`. */
MUST_CHECK Error *semaphore_signal(Semaphore *semaphore, Stream *stream, uint64_t value);
MUST_CHECK Error *semaphore_wait(Semaphore *semaphore, Stream *stream, uint64_t value);
