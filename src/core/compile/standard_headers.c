/* Writes and removes the temporary folder of standard headers. */
#include "core/compile/standard_headers.h"

#include "core/base/embedded.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char FOLDER[] = "cuda/include/luacuda_std/";

Error *standard_headers_list(Strings *names, Strings *texts) {
  for (const EmbeddedFile *file = EMBEDDED_FILES; file->name; file++) {
    if (strncmp(file->name, FOLDER, strlen(FOLDER)) != 0) continue;
    const char *name = file->name + strlen(FOLDER), *extension = strchr(name, '.');
    TRY(strings_add(names, "%s", name));
    /* <stdint.h> serves as <cstdint> too. */
    if (extension) TRY(strings_add(names, "c%.*s", (int)(extension - name), name));
    while (texts->count < names->count)
      TRY(strings_add(texts, "#include <luacuda_std/%s>\n", name));
  }
  return NULL;
}

static bool write_file(const char *folder, const char *name, const char *text) {
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX) return false;
  FILE *file = fopen(path, "we");
  if (!file) return false;
  bool is_written = fputs(text, file) >= 0;
  return fclose(file) == 0 && is_written;
}

char *standard_headers_write(const Strings *names, const Strings *texts) {
  const char *parent = secure_getenv("TMPDIR");
  char *folder;
  if (asprintf(&folder, "%s/luacuda-XXXXXX", parent && *parent ? parent : P_tmpdir) < 0)
    return NULL;
  if (!mkdtemp(folder)) {
    free(folder);
    return NULL;
  }
  for (size_t i = 0; i < names->count; i++) {
    if (write_file(folder, names->items[i], texts->items[i])) continue;
    standard_headers_remove(folder);
    return NULL;
  }
  return folder;
}

void standard_headers_remove(char *folder) {
  if (!folder) return;
  DIR *listing = opendir(folder);
  for (const struct dirent *file; listing && (file = readdir(listing));)
    unlinkat(dirfd(listing), file->d_name, 0);
  if (listing) closedir(listing);
  rmdir(folder);
  free(folder);
}
