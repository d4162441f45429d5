/* Scenarios that call a driver table directly. Those for any device hold the CPU device and
 * NVIDIA's driver to the same rules. */
#pragma once

#include <stdint.h>

#include "driver/driver.h"

typedef struct Rule {
  const char *sentence;
  void (*check)(void);
} Rule;

/* Each ends with a NULL sentence. */
extern const Rule ANY_DEVICE_RULES[], CPU_DEVICE_RULES[];

/* What each rule starts with: device 0's context, current, and two non-blocking streams. */
extern const Driver *cu;
extern CUcontext context;
extern CUstream first, second;

/* set(int *p, int v): *p = v.   move(int *p, const int *q): *p = *q.   spin(int *p): while (!*p) */
extern CUmodule module;
extern CUfunction set, move, spin;
extern const char KERNELS[];

void expect(bool holds, const char *text, int line);
void expect_result(CUresult result, CUresult expected, const char *text, int line);

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define GIVES(code, call) expect_result(call, CUDA_ERROR_##code, #call, __LINE__)
#define OK(call) expect_result(call, CUDA_SUCCESS, #call, __LINE__)

/* Whether the particulars of the latest failure hold `words`. */
bool says(CUresult code, const char *words);

/* One thread. `argument` is the kernel's second, of either size. */
CUresult launch(CUfunction kernel, CUstream stream, CUdeviceptr pointer, uint64_t argument);

/* Pinned zeros, a new event, a pool: all left for the context's end to free. */
volatile int *new_pinned(size_t count);
CUevent new_event(void);
CUmemoryPool new_pool(int device);

#define AT(pointer) ((CUdeviceptr)(uintptr_t)(pointer))

/* Queries until the answer is not NOT_READY. */
CUresult finish(CUstream stream);
