/* A growing list of strings that owns them. */
#pragma once

#include "driver/error.h"

#include <stdbool.h>
#include <stddef.h>

/* Starts as zeros. */
typedef struct Strings {
  char **items;
  size_t count, capacity;
} Strings;

MUST_CHECK Error *strings_add(Strings *list, const char *format, ...) PRINTF_LIKE(2);
MUST_CHECK Error *strings_add_all(Strings *list, const Strings *more);

/* Returns `list->count` when the text is not there. */
size_t strings_find(const Strings *list, const char *text);

/* Keeps the first `count`. */
void strings_truncate(Strings *list, size_t count);
void strings_free(Strings *list);
