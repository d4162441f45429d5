/* What the CPU device promises beyond a GPU. It has two devices of 64 MiB. */
#include <glob.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "cpu/cpu.h"
#include "rules.h"

static int read_cell(CUdeviceptr address) {
  int value = 0;
  OK(cu->MemcpyAsync(AT(&value), address, sizeof value, first));
  return value;
}

static void missing_wait(void) {
  volatile int *cells = new_pinned(3);
  CUevent event = new_event();
  for (int value = 1; value <= 100; value++) {
    OK(launch(set, first, AT(cells), (uint64_t)value));
    OK(cu->EventRecord(event, first));
    OK(launch(move, second, AT(cells + 1), AT(cells)));
    OK(cu->StreamWaitEvent(second, event, 0));
    OK(launch(move, second, AT(cells + 2), AT(cells)));
    OK(finish(second));
    EXPECT(cells[1] == value - 1 && cells[2] == value);
  }
}

static void missing_edge(void) {
  volatile int *cells = new_pinned(2);
  CUevent event = new_event();
  CUgraph graph;
  CUgraphExec executable;
  OK(cu->StreamBeginCapture(first, CU_STREAM_CAPTURE_MODE_RELAXED));
  OK(cu->EventRecord(event, first));
  OK(cu->StreamWaitEvent(second, event, 0));
  OK(launch(set, second, AT(cells), 1));
  OK(launch(move, first, AT(cells + 1), AT(cells)));
  OK(cu->EventRecord(event, second));
  OK(cu->StreamWaitEvent(first, event, 0));
  OK(cu->StreamEndCapture(first, &graph));
  OK(cu->GraphInstantiateWithFlags(&executable, graph, 0));
  OK(cu->GraphLaunch(executable, first));
  OK(finish(first));
  EXPECT(cells[0] == 1 && cells[1] == 0);
}

static void long_queue(void) {
  volatile int *cell = new_pinned(1);
  for (int i = 0; i < 10000; i++) OK(cu->MemsetD32Async(AT(cell), 1, 1, first));
  EXPECT(*cell == 1);
}

static void poison(void) {
  for (size_t size = 16; size <= 16 << 20; size <<= 10) {
    CUdeviceptr address;
    OK(cu->MemAlloc(&address, size));
    EXPECT((unsigned)read_cell(address + size - 4) == 0xcdcdcdcd);
    OK(cu->MemFree(address));
    OK(cu->MemAlloc(&address, size));
    OK(cu->MemsetD32Async(address, 5, size / 4, first));
    OK(cu->MemsetD32Async(address, 0, size / 4, first));
    OK(launch(set, first, address, 1));
    EXPECT(read_cell(address) == 1 && read_cell(address + size - 4) == 0);
    OK(cu->MemFree(address));
  }
}

static void memory_limit(void) {
  CUmemoryPool pool = new_pool(0);
  CUdeviceptr pooled, plain;
  size_t free_bytes, total;
  OK(cu->MemAllocFromPoolAsync(&pooled, 48 << 20, pool, first));
  OK(cu->MemGetInfo(&free_bytes, &total));
  EXPECT(total == 64 << 20 && free_bytes == 16 << 20);
  GIVES(OUT_OF_MEMORY, cu->MemAllocFromPoolAsync(&plain, 17 << 20, pool, first));
  OK(cu->MemFreeAsync(pooled, first));
  OK(cu->MemPoolTrimTo(pool, 0));
  GIVES(OUT_OF_MEMORY, cu->MemAlloc(&plain, 17 << 20));
  OK(finish(first));
  OK(cu->MemPoolTrimTo(pool, 0));
  OK(cu->MemAlloc(&plain, 64 << 20));
}

static void use_after_free(void) {
  CUdeviceptr address;
  OK(cu->MemAllocFromPoolAsync(&address, 4, new_pool(0), first));
  OK(launch(set, first, address, 1));
  OK(launch(set, second, address, 2));
  OK(cu->MemsetD8Async(address, 0, 4, NULL));
  OK(cu->MemFreeAsync(address, first));
  OK(finish(first));
  GIVES(ILLEGAL_ADDRESS, finish(second));
  EXPECT(says(CUDA_ERROR_ILLEGAL_ADDRESS, "free"));
  GIVES(ILLEGAL_ADDRESS, finish(NULL));
  EXPECT(says(CUDA_ERROR_ILLEGAL_ADDRESS, "a fill used memory after it was freed"));
}

static void note_status(CUstream stream, CUresult status, void *seen) {
  *(bool *)seen = status == CUDA_ERROR_ILLEGAL_ADDRESS && says(status, "set");
  GIVES(NOT_PERMITTED, cu->StreamQuery(stream));
}

static void faults(void) {
  volatile int *cell = new_pinned(1);
  CUevent event = new_event();
  bool seen = false;
  OK(launch(set, first, AT(cell + 1), 1));
  OK(cu->StreamAddCallback(first, note_status, &seen, 0));
  OK(cu->EventRecord(event, first));
  OK(finish(second));
  OK(cu->StreamWaitEvent(second, event, 0));
  GIVES(ILLEGAL_ADDRESS, finish(second));
  EXPECT(says(CUDA_ERROR_ILLEGAL_ADDRESS, "set") && seen);
  OK(cu->EventQuery(event));
  OK(launch(set, first, AT(cell), 1));
  OK(cu->CtxSynchronize());
  EXPECT(*cell == 1);
}

static void cancelling(void) {
  volatile int *cells = new_pinned(2);
  OK(launch(spin, first, AT(cells), 0));
  OK(launch(set, first, AT(cells + 1), 1));
  GIVES(NOT_READY, cu->StreamQuery(first));
  cu->cancel_kernels();
  OK(finish(first));
  EXPECT(cells[1] == 0);
  OK(launch(spin, first, AT(cells), 0));
  GIVES(NOT_READY, cu->StreamQuery(first));
}

static void peers(void) {
  CUcontext peer;
  CUdeviceptr plain, pooled;
  OK(cu->DevicePrimaryCtxRetain(&peer, 1));
  OK(cu->CtxPushCurrent(peer));
  CUmemoryPool pool = new_pool(1);
  OK(cu->MemAlloc(&plain, 4));
  OK(cu->MemAllocFromPoolAsync(&pooled, 4, pool, NULL));
  GIVES(INVALID_HANDLE, launch(set, NULL, plain, 1));
  OK(cu->CtxPopCurrent(&peer));

  OK(launch(set, first, plain, 1));
  GIVES(ILLEGAL_ADDRESS, finish(first));
  OK(cu->CtxEnablePeerAccess(peer, 0));
  GIVES(PEER_ACCESS_ALREADY_ENABLED, cu->CtxEnablePeerAccess(peer, 0));
  OK(launch(set, first, plain, 2));
  OK(finish(first));
  OK(launch(move, first, pooled, plain));
  GIVES(ILLEGAL_ADDRESS, finish(first));
  CUmemAccessDesc grant = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  OK(cu->MemPoolSetAccess(pool, &grant, 1));
  OK(launch(move, first, pooled, plain));
  EXPECT(read_cell(pooled) == 2);
  OK(cu->DevicePrimaryCtxRelease(1));
}

static void stale_handles(void) {
  CUevent event = new_event();
  OK(cu->EventDestroy(event));
  new_event();
  GIVES(INVALID_HANDLE, cu->EventQuery(event));
  GIVES(INVALID_HANDLE, cu->StreamQuery((CUstream)module));
  OK(cu->ModuleUnload(module));
  GIVES(INVALID_HANDLE, launch(set, first, 0, 0));
}

static void needs_gpu(void) {
  CUipcMemHandle handle;
  CUmodule other;
  GIVES(NOT_SUPPORTED, cu->IpcGetMemHandle(&handle, 0));
  EXPECT(says(CUDA_ERROR_NOT_SUPPORTED, "needs a GPU"));
  GIVES(NOT_SUPPORTED, cu->ModuleLoadDataEx(&other, "\177ELF", 0, NULL, NULL));
  EXPECT(says(CUDA_ERROR_NOT_SUPPORTED, "needs a GPU"));
}

static void requested_failures(void) {
  CUdeviceptr address;
  CpuUsage before = cpu_usage();
  cpu_fail_call(2, "MemAlloc", CUDA_ERROR_OUT_OF_MEMORY);
  OK(cu->StreamQuery(first));
  OK(cu->MemAlloc(&address, 100));
  GIVES(OUT_OF_MEMORY, cu->MemAlloc(&address, 100));
  EXPECT(cpu_usage().objects == before.objects + 1 && cpu_usage().bytes == before.bytes + 100);
  EXPECT(cpu_fail_call(1, NULL, CUDA_ERROR_UNKNOWN) == 0);
  OK(cu->MemFree(address));
  GIVES(UNKNOWN, cu->StreamQuery(first));
  OK(cu->StreamQuery(first));
  EXPECT(cpu_usage().objects == before.objects && cpu_usage().bytes == before.bytes);
}

static void *use_second_device(void *unused) {
  for (int round = 1; round <= 50; round++) {
    CUcontext own;
    CUstream stream;
    CUmodule loaded;
    CUfunction kernel;
    OK(cu->DevicePrimaryCtxRetain(&own, 1));
    OK(cu->CtxPushCurrent(own));
    OK(cu->StreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
    OK(cu->ModuleLoadDataEx(&loaded, KERNELS, 0, NULL, NULL));
    OK(cu->ModuleGetFunction(&kernel, loaded, "set"));
    volatile int *cell = new_pinned(1);
    OK(launch(kernel, stream, AT(cell), (uint64_t)round));
    OK(finish(stream));
    EXPECT(*cell == round);
    OK(cu->ModuleUnload(loaded));
    OK(cu->CtxPopCurrent(&own));
    OK(cu->DevicePrimaryCtxRelease(1));
  }
  return unused;
}

static bool has_worker_thread(void) {
  glob_t paths;
  bool found = false;
  EXPECT(glob("/proc/self/task/*/comm", 0, NULL, &paths) == 0);
  for (size_t i = 0; i < paths.gl_pathc; i++) {
    char name[32];
    FILE *file = fopen(paths.gl_pathv[i], "r");
    found |= file && fgets(name, sizeof name, file) && strstr(name, "luacuda-cpu");
    if (file) fclose(file);
  }
  globfree(&paths);
  return found;
}

static void threads(void) {
  pthread_t users[4];
  OK(launch(set, first, AT(new_pinned(1)), 1));
  OK(finish(first));
  EXPECT(has_worker_thread());
  OK(cu->DevicePrimaryCtxRelease(0));
  for (size_t i = 0; i < 4; i++) EXPECT(!pthread_create(&users[i], NULL, use_second_device, NULL));
  for (size_t i = 0; i < 4; i++) pthread_join(users[i], NULL);
  /* A joined thread is listed for a moment more. */
  while (has_worker_thread()) sched_yield();
  OK(cu->DevicePrimaryCtxRetain(&context, 0));
}

const Rule CPU_DEVICE_RULES[] = {
    {"gives the old value every time that a wait is missing", missing_wait},
    {"gives the old value when a graph lacks an edge", missing_edge},
    {"runs a queue that has grown long", long_queue},
    {"poisons fresh memory, small or large, until it is filled", poison},
    {"runs out of memory, and has a pool's back only once the free has run", memory_limit},
    {"reports a use after free", use_after_free},
    {"reports a fault once, to those ordered after it, and goes on", faults},
    {"stops an endless kernel on request, and when its context ends", cancelling},
    {"lets a kernel reach a peer only with access, and a pool only with its grant", peers},
    {"refuses stale handles", stale_handles},
    {"says what needs a GPU", needs_gpu},
    {"fails the call that a spec asks for, and counts what is live", requested_failures},
    {"serves many threads, and keeps none of its own after the last context", threads},
    {NULL, NULL},
};
