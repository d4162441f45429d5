/* Buffers that the host application holds: for a while, or as tensors that may outlive the state.
 */
#pragma once

#include "core/runtime/buffer.h"
#include "core/runtime/errand.h"

/* The first member of a struct from malloc, which is freed when the export ends. */
typedef struct Export {
  Buffer buffer; /* its allocation is held, and so is the runtime */
  Access access;
  CUstream stream;
  CUevent last_use;    /* recorded on `stream` by export_return; or NULL */
  struct Export *next; /* among the acquired */
  Errand ending;       /* sent by export_return */
} Export;

/* Makes a struct of `size` bytes, and orders the host's stream after the work on the buffer. */
MUST_CHECK Error *export_create(const Buffer *buffer, Access access, CUstream stream, size_t size,
                                Export **created);

/* Makes it one that export_release ends, or else the closing of the state. */
void export_acquire(Export *exported);

/* Orders later work on the buffer after the host's stream. Refuses anything that is not acquired,
 * without looking at it. */
MUST_CHECK Error *export_release(Runtime *runtime, const Export *exported, CUstream stream);

/* Ends an export that is not acquired. Unlike all else here, any thread may call it at any time. */
void export_return(Export *exported);
