/* The example host, as it is, so that it also runs on the CPU device. */
#include "host.h"

#define main example_main
#include "../../../examples/particles/host.c" /* NOLINT(bugprone-suspicious-include) */

CASE(run, "runs with the arguments given") {
  int count = 1;
  while (case_arguments[count - 1]) count++;
  exit(example_main(count, case_arguments - 1));
}
