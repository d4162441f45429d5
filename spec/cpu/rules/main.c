/* rules any|cpu lists the rules; rules any|cpu NUMBER checks one on LUACUDA_DEVICE's driver. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "driver/libcuda.h"
#include "rules.h"

const Driver *cu;
CUcontext context;
CUstream first, second;
CUmodule module;
CUfunction set, move, spin;

const char KERNELS[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                       ".visible .global .align 4 .u32 counter = 7;\n"
                       ".visible .entry set(.param .u64 p, .param .u32 v) {\n"
                       "  .reg .b64 %p; .reg .b32 %v;\n"
                       "  ld.param.u64 %p, [p]; ld.param.u32 %v, [v];\n"
                       "  st.global.u32 [%p], %v; ret;\n}\n"
                       ".visible .entry move(.param .u64 p, .param .u64 q) {\n"
                       "  .reg .b64 %p, %q; .reg .b32 %v;\n"
                       "  ld.param.u64 %p, [p]; ld.param.u64 %q, [q];\n"
                       "  ld.global.u32 %v, [%q]; st.global.u32 [%p], %v; ret;\n}\n"
                       ".visible .entry spin(.param .u64 p) {\n"
                       "  .reg .b64 %p; .reg .b32 %v; .reg .pred %zero;\n"
                       "  ld.param.u64 %p, [p];\n"
                       "again:\n"
                       "  ld.volatile.global.u32 %v, [%p]; setp.eq.u32 %zero, %v, 0;\n"
                       "  @%zero bra again;\n"
                       "  ret;\n}\n";

static atomic_int failures;

void expect(bool holds, const char *text, int line) {
  if (holds) return;
  printf("line %d: not true: %s\n", line, text);
  failures++;
}

void expect_result(CUresult result, CUresult expected, const char *text, int line) {
  if (result == expected) return;
  const char *name = "?", *detail = "?";
  cu->GetErrorName(result, &name);
  cu->GetErrorString(result, &detail);
  printf("line %d: %s gave %s (%s)\n", line, text, name, detail);
  failures++;
}

bool says(CUresult code, const char *words) {
  const char *text;
  return cu->GetErrorString(code, &text) == CUDA_SUCCESS && strstr(text, words);
}

CUresult launch(CUfunction kernel, CUstream stream, CUdeviceptr pointer, uint64_t argument) {
  return cu->LaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&pointer, &argument},
                          NULL);
}

volatile int *new_pinned(size_t count) {
  void *memory;
  if (cu->MemHostAlloc(&memory, count * sizeof(int), 0)) abort();
  return memset(memory, 0, count * sizeof(int));
}

CUevent new_event(void) {
  CUevent event = NULL;
  OK(cu->EventCreate(&event, 0));
  return event;
}

CUmemoryPool new_pool(int device) {
  CUmemoryPool pool = NULL;
  CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                               .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
  OK(cu->MemPoolCreate(&pool, &properties));
  return pool;
}

CUresult finish(CUstream stream) {
  CUresult result;
  do result = cu->StreamQuery(stream);
  while (result == CUDA_ERROR_NOT_READY);
  return result;
}

static void load_kernel(CUfunction *kernel, const char *name) {
  OK(cu->ModuleGetFunction(kernel, module, name));
  OK(cu->FuncLoad(*kernel));
}

static void check(const Rule *rule) {
  OK(cu->Init(0));
  OK(cu->DevicePrimaryCtxRetain(&context, 0));
  OK(cu->CtxPushCurrent(context));
  OK(cu->StreamCreateWithPriority(&first, CU_STREAM_NON_BLOCKING, 0));
  OK(cu->StreamCreateWithPriority(&second, CU_STREAM_NON_BLOCKING, 0));
  OK(cu->ModuleLoadDataEx(&module, KERNELS, 0, NULL, NULL));
  if (failures) return;
  load_kernel(&set, "set");
  load_kernel(&move, "move");
  load_kernel(&spin, "spin");
  rule->check();
  OK(cu->CtxPopCurrent(&context));
  OK(cu->DevicePrimaryCtxRelease(0));
  CpuUsage left = cpu_usage();
  EXPECT(left.objects == 0 && left.bytes == 0 && left.contexts == 0);
}

int main(int count, char **arguments) {
  if (count < 2) return 2;
  bool is_for_cpu = !strcmp(arguments[1], "cpu");
  const Rule *rules = is_for_cpu ? CPU_DEVICE_RULES : ANY_DEVICE_RULES;
  if (count == 2) {
    for (; rules->sentence; rules++) puts(rules->sentence);
    return 0;
  }
  const char *device = getenv("LUACUDA_DEVICE");
  cu = cpu_driver();
  Error *error = !is_for_cpu && device && !strcmp(device, "gpu") ? libcuda_load(&cu) : NULL;
  if (error) {
    puts(error->message);
    error_free(error);
    return 1;
  }
  check(&rules[strtol(arguments[2], NULL, 10) - 1]);
  return failures > 0;
}
