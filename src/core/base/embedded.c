/* Looks up an embedded file. The build writes the table. */
#include "core/base/embedded.h"

#include <string.h>

const EmbeddedFile *embedded_file(const char *name) {
  for (const EmbeddedFile *file = EMBEDDED_FILES; file->name; file++)
    if (strcmp(file->name, name) == 0) return file;
  return NULL;
}
