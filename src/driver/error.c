/* Error values: one allocation holds the record and its message. */
#define DEFINING_ERRORS
#include "driver/error.h"

#include <stdio.h>
#include <stdlib.h>

static const Error NO_MEMORY = {0, "not enough host memory"};

Error *error_no_memory(void) { return (Error *)&NO_MEMORY; }

Error *error_from_list(int code, const char *format, va_list arguments) {
  va_list measured;
  va_copy(measured, arguments);
  int length = vsnprintf(NULL, 0, format, measured);
  va_end(measured);
  Error *error = length < 0 ? NULL : malloc(sizeof *error + (size_t)length + 1);
  if (!error) return error_no_memory();
  char *message = (char *)(error + 1);
  vsnprintf(message, (size_t)length + 1, format, arguments);
  *error = (Error){code, message};
  return error;
}

Error *error_new(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Error *error = error_from_list(0, format, arguments);
  va_end(arguments);
  return error;
}

Error *error_with_code(int code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Error *error = error_from_list(code, format, arguments);
  va_end(arguments);
  return error;
}

Error *error_prefix(Error *cause, const char *format, ...) {
  if (!cause) return NULL;
  va_list arguments;
  va_start(arguments, format);
  Error *prefix = error_from_list(0, format, arguments);
  va_end(arguments);
  Error *error = error_with_code(cause->code, "%s: %s", prefix->message, cause->message);
  error_free(prefix);
  error_free(cause);
  return error;
}

Error *error_first(Error *first, Error *second) {
  if (!first) return second;
  error_free(second);
  return first;
}

void error_free(Error *error) {
  if (error != &NO_MEMORY) free(error);
}
