/* How every layer below Lua reports failure: NULL is success, anything else is an Error that the
 * receiver passes on or frees. */
#pragma once

#include <stdarg.h>

typedef struct Error {
  int code; /* the CUresult behind it, a negative ERROR_ code of core/, or 0 */
  const char *message;
} Error;

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns from the calling function when `call` fails. */
#define TRY(call)                                                                                  \
  do {                                                                                             \
    Error *try_error = (call);                                                                     \
    if (try_error) return try_error;                                                               \
  } while (0)

/* These never return NULL: with no memory for the message they give error_no_memory(). */
Error *error_new(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
Error *error_with_code(int code, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((returns_nonnull));
Error *error_from_list(int code, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0), returns_nonnull));
Error *error_no_memory(void) __attribute__((returns_nonnull));

/* Clang's analyzer ignores returns_nonnull, and would take each failure for a possible success. */
#if defined __clang_analyzer__ && !defined DEFINING_ERRORS
#define ERROR_IS_SET(call) ((call) ?: (__builtin_unreachable(), (Error *)0))
#define error_new(...) ERROR_IS_SET(error_new(__VA_ARGS__))
#define error_with_code(...) ERROR_IS_SET(error_with_code(__VA_ARGS__))
#define error_no_memory() ERROR_IS_SET(error_no_memory())
#endif

/* Consumes `cause` and returns "<text>: <cause>" with the same code. NULL stays NULL. */
Error *error_prefix(Error *cause, const char *format, ...) PRINTF_LIKE(2);

/* Returns `first` if it is an error, freeing `second`; otherwise `second`. */
Error *error_first(Error *first, Error *second);

/* Accepts NULL. */
void error_free(Error *error);
