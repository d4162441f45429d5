/* A growing list of strings that owns them. */
#include "core/base/string_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Error *strings_add(Strings *list, const char *format, ...) {
  if (list->count == list->capacity) {
    size_t capacity = 2 * list->capacity + 8;
    char **items = reallocarray(list->items, capacity, sizeof *items);
    if (!items) return error_no_memory();
    list->items = items;
    list->capacity = capacity;
  }
  va_list arguments;
  va_start(arguments, format);
  int length = vasprintf(&list->items[list->count], format, arguments);
  va_end(arguments);
  if (length < 0) return error_no_memory();
  list->count++;
  return NULL;
}

Error *strings_add_all(Strings *list, const Strings *more) {
  for (size_t i = 0; i < more->count; i++) TRY(strings_add(list, "%s", more->items[i]));
  return NULL;
}

size_t strings_find(const Strings *list, const char *text) {
  size_t index = 0;
  while (index < list->count && strcmp(list->items[index], text) != 0) index++;
  return index;
}

void strings_truncate(Strings *list, size_t count) {
  while (list->count > count) free(list->items[--list->count]);
}

void strings_free(Strings *list) {
  strings_truncate(list, 0);
  free(list->items);
  *list = (Strings){0};
}
