/* Runs of bytes, and reading a file into one. */
#include "core/base/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

Bytes bytes_of(const char *text) { return text ? (Bytes){text, strlen(text)} : (Bytes){"", 0}; }

bool bytes_equal(Bytes bytes, const char *text) {
  return bytes.size == strlen(text) && bytes_start_with(bytes, text);
}

bool bytes_start_with(Bytes bytes, const char *prefix) {
  size_t length = strlen(prefix);
  return bytes.size >= length && (length == 0 || memcmp(bytes.data, prefix, length) == 0);
}

bool bytes_contain(Bytes bytes, const char *text) {
  return bytes.size > 0 && memmem(bytes.data, bytes.size, text, strlen(text));
}

Bytes bytes_without_byte_order_mark(Bytes text) {
  return bytes_start_with(text, "\xEF\xBB\xBF") ? (Bytes){text.data + 3, text.size - 3} : text;
}

Error *bytes_copy(Bytes bytes, Bytes *copy) {
  char *data = malloc(bytes.size + 1);
  if (!data) return error_no_memory();
  if (bytes.size > 0) memcpy(data, bytes.data, bytes.size);
  data[bytes.size] = '\0';
  *copy = (Bytes){data, bytes.size};
  return NULL;
}

static Error *read_descriptor(int file, size_t limit, Bytes *contents) {
  struct stat status;
  if (fstat(file, &status) != 0) return error_new("%m");
  if (!S_ISREG(status.st_mode)) return error_new("not a regular file");
  size_t capacity = (size_t)status.st_size, size = 0;
  if (capacity > limit) return error_new("%zu bytes is over the limit of %zu", capacity, limit);
  char *data = malloc(capacity + 1);
  if (!data) return error_no_memory();
  while (size < capacity) {
    ssize_t count = TEMP_FAILURE_RETRY(read(file, data + size, capacity - size));
    if (count == 0) break;
    if (count < 0) {
      Error *error = error_new("%m");
      free(data);
      return error;
    }
    size += (size_t)count;
  }
  data[size] = '\0';
  *contents = (Bytes){data, size};
  return NULL;
}

Error *bytes_read_file(int folder, const char *path, size_t limit, Bytes *contents) {
  /* Without O_NONBLOCK, opening a named pipe waits for a writer. */
  int file = openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  Error *error = file < 0 ? error_new("%m") : read_descriptor(file, limit, contents);
  if (file >= 0) close(file);
  return error_prefix(error, "cannot read '%s'", path);
}

void bytes_free(Bytes *bytes) {
  free((char *)bytes->data);
  *bytes = (Bytes){0};
}
