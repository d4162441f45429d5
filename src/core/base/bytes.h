/* Runs of bytes, and reading a file into one. */
#pragma once

#include "driver/error.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct Bytes {
  const char *data;
  size_t size;
} Bytes;

/* NULL gives no bytes. */
Bytes bytes_of(const char *text);

bool bytes_equal(Bytes bytes, const char *text);
bool bytes_start_with(Bytes bytes, const char *prefix);
bool bytes_contain(Bytes bytes, const char *text);
Bytes bytes_without_byte_order_mark(Bytes text);

/* The results of these two end with a zero byte, which `size` does not count, and are the
 * caller's to free. Only a regular file of at most `limit` bytes is read; `folder` is a
 * descriptor, or AT_FDCWD. */
MUST_CHECK Error *bytes_copy(Bytes bytes, Bytes *copy);
MUST_CHECK Error *bytes_read_file(int folder, const char *path, size_t limit, Bytes *contents);

void bytes_free(Bytes *bytes);
