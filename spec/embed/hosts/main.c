/* hosts FILE lists the cases of FILE.c, a name and a sentence on each line.
 * hosts FILE NAME [ARGUMENT...] runs one. */
#include "host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CASES = 256, STATUS_SKIPPED = 77 };

typedef struct Case {
  const char *file, *name, *sentence;
  void (*run)(void);
} Case;

static Case cases[MAX_CASES];
static size_t case_count;

char **case_arguments;

void add_case(const char *file, const char *name, const char *sentence, void (*run)(void)) {
  EXPECT(case_count < MAX_CASES);
  cases[case_count++] = (Case){strrchr(file, '/') + 1, name, sentence, run};
}

void fail(const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("%s:%d: ", file, line);
  vprintf(format, arguments);
  va_end(arguments);
  puts("");
  fflush(stdout);
  _Exit(EXIT_FAILURE);
}

void skip(const char *reason) {
  puts(reason);
  exit(STATUS_SKIPPED);
}

int main(int count, char **arguments) {
  EXPECT(count > 1);
  const char *file = arguments[1], *name = arguments[2];
  for (const Case *each = cases; each < cases + case_count; each++) {
    if (strncmp(each->file, file, strlen(file)) != 0 || each->file[strlen(file)] != '.') continue;
    if (!name) printf("%s %s\n", each->name, each->sentence);
    if (!name || strcmp(each->name, name) != 0) continue;
    case_arguments = arguments + 3;
    each->run();
    return EXIT_SUCCESS;
  }
  return name ? EXIT_FAILURE : EXIT_SUCCESS;
}
