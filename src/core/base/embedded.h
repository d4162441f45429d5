/* The files under lua/ and api/, which the build puts into the library. Lua modules are bytecode.
 */
#pragma once

#include <stddef.h>

typedef struct EmbeddedFile {
  const char *name; /* "cuda/init.lua", "api/buffer.lua" */
  size_t size;
  const char *text; /* ends with a zero byte, which `size` does not count */
} EmbeddedFile;

/* Ends with an entry whose name is NULL. */
extern const EmbeddedFile EMBEDDED_FILES[];

/* NULL if there is none. */
const EmbeddedFile *embedded_file(const char *name);
