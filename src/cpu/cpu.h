/* The CPU device: a provider of the driver table that interprets PTX.
 *
 * Queued work runs only once something waits for it. A query counts: it starts the work that it
 * depends on, and answers NOT_READY if that lasts more than a few milliseconds. A kernel's fault is
 * returned once, by the first query or wait that is ordered after it. After any failure, the same
 * thread's next GetErrorString of that code gives the particulars. */
#pragma once

#include "driver/driver.h"

const Driver *cpu_driver(void);

/* ---- For tests ---- */

/* Makes the `count`th call from now, on any thread, fail with `code` and do nothing. With a `name`
 * (as in functions.def) only calls of it count. Without one, all do but those that give something
 * back, and CtxPushCurrent on the way to them, after whose failure no caller could avoid a leak. A
 * count of 0 cancels. Returns how many calls the previous request still had to go, which is 0 if it
 * has fired. */
unsigned long cpu_fail_call(unsigned long count, const char *name, CUresult code);

/* Makes the `count`th StreamWaitEvent from now succeed and do nothing. Otherwise as above. */
unsigned long cpu_drop_wait(unsigned long count);

/* From now on every call fails, as libcuda's do once its exit handler has run. */
void cpu_shut_down(void);

typedef struct CpuUsage {
  size_t objects;   /* handles and allocations not yet given back */
  size_t bytes;     /* in those allocations */
  size_t contexts;  /* retains not yet released */
  size_t abandoned; /* objects, ever, that were still there when their context ended */
} CpuUsage;

CpuUsage cpu_usage(void);
