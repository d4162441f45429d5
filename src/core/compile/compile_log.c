/* Rewrites NVRTC's log, and names the causes that it leaves unsaid. */
#include "core/compile/compile_log.h"

#include <string.h>

enum { MAX_LOG_IN_ERROR = 8000 };

#define HOST_CODE                                                                                  \
  "NVRTC compiles only device code: put host code, such as main, calls of the CUDA runtime and "   \
  "<iostream>, between #ifndef __CUDACC_RTC__ and #endif"

static const struct {
  const char *complaint, *hint;
} HINTS[] = {
    {"error: cannot open source file", "\nGive a header's folder in include_dirs. " HOST_CODE},
    {"error: identifier \"cuda", "\n" HOST_CODE},
    {"marked as a __host__ function", "\n" HOST_CODE},
};

void compile_log_tidy(Bytes *log) {
  char *start = (char *)log->data, *to = start;
  for (const char *line = start, *end; *line; line = end) {
    end = strchrnul(line, '\n');
    if (*end) end++;
    const char *close = *line == ' ' ? NULL : memmem(line, (size_t)(end - line), "): ", 3);
    char *open = close ? memrchr(line, '(', (size_t)(close - line)) : NULL;
    if (open && open + 1 + strspn(open + 1, "0123456789") == close) {
      *open = ':';
      to = (char *)memmove(to, line, (size_t)(close - line)) + (close - line);
      line = close + 1;
    }
    to = (char *)memmove(to, line, (size_t)(end - line)) + (end - line);
  }
  while (to > start && to[-1] == '\n') to--;
  *to = '\0';
  log->size = (size_t)(to - start);
}

/* The log quotes the source's line below each complaint. */
static bool has_foreign_token(const char *log) {
  static const char COMPLAINT[] = "error: unrecognized token\n";
  const char *line = strstr(log, COMPLAINT);
  if (!line) return false;
  for (line += strlen(COMPLAINT); *line && *line != '\n'; line++)
    if ((unsigned char)*line > 127) return true;
  return false;
}

static const char *find_hint(const char *log) {
  if (has_foreign_token(log))
    return "\nThe line is not all ASCII: look for a no-break space, or a curly quote or a dash";
  for (size_t i = 0; i < sizeof HINTS / sizeof *HINTS; i++)
    if (strstr(log, HINTS[i].complaint)) return HINTS[i].hint;
  return "";
}

Error *compile_log_error(const char *status, Bytes log) {
  return error_new("CUDA C++ did not compile (%s):\n%.*s%s%s", status, MAX_LOG_IN_ERROR, log.data,
                   log.size > MAX_LOG_IN_ERROR ? "\n..." : "", find_hint(log.data));
}
