/* Rules that NVIDIA's driver keeps, and the CPU device with it. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rules.h"

static void contexts(void) {
  CUcontext current;
  CUdeviceptr address;
  CUdevice device;
  OK(cu->CtxPopCurrent(&current));
  EXPECT(current == context);
  OK(cu->CtxGetCurrent(&current));
  EXPECT(current == NULL);
  GIVES(INVALID_CONTEXT, cu->MemAlloc(&address, 4));
  GIVES(INVALID_CONTEXT, cu->CtxPopCurrent(&current));
  OK(cu->StreamQuery(first));
  OK(cu->DevicePrimaryCtxRetain(&current, 0));
  EXPECT(current == context);
  OK(cu->DevicePrimaryCtxRelease(0));
  OK(cu->CtxPushCurrent(context));
  GIVES(INVALID_DEVICE, cu->DeviceGet(&device, 99));
  char id[32];
  OK(cu->DeviceGetPCIBusId(id, sizeof id, 0));
  OK(cu->DeviceGetByPCIBusId(&device, id));
  EXPECT(device == 0);
  GIVES(INVALID_DEVICE, cu->DeviceGetByPCIBusId(&device, "00ee:ee:1e.0"));
}

static void allocations(void) {
  CUdeviceptr address, base;
  size_t size;
  GIVES(INVALID_VALUE, cu->MemAlloc(&address, 0));
  GIVES(OUT_OF_MEMORY, cu->MemAlloc(&address, 1ULL << 45));
  OK(cu->MemAlloc(&address, 1000));
  EXPECT(address % 512 == 0);
  OK(cu->MemGetAddressRange(&base, &size, address + 999));
  EXPECT(base == address && size == 1000);
  GIVES(INVALID_VALUE, cu->MemFree(address + 4));
  OK(cu->MemFree(address));
  GIVES(INVALID_VALUE, cu->MemFree(address));
  OK(cu->MemFree(0));
}

static unsigned memory_type(CUdeviceptr address) {
  unsigned type = 99;
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  OK(cu->PointerGetAttributes(1, &attribute, (void *[]){&type}, address));
  return type;
}

static void registration(void) {
  int *memory = aligned_alloc(4096, 8192);
  EXPECT(memory_type(AT(memory)) == 0);
  GIVES(HOST_MEMORY_NOT_REGISTERED, cu->MemHostUnregister(memory));
  OK(cu->MemHostRegister(memory, 8192, CU_MEMHOSTREGISTER_DEVICEMAP));
  GIVES(HOST_MEMORY_ALREADY_REGISTERED, cu->MemHostRegister(memory + 1024, 4096, 0));
  EXPECT(memory_type(AT(memory + 5)) == CU_MEMORYTYPE_HOST);
  CUdeviceptr mapped;
  OK(cu->MemHostGetDevicePointer(&mapped, memory + 5, 0));
  OK(launch(set, first, mapped, 42));
  OK(finish(first));
  EXPECT(memory[5] == 42);
  OK(cu->MemHostUnregister(memory));
  free(memory);
}

static cuuint64_t pool_bytes(CUmemoryPool pool, CUmemPool_attribute attribute) {
  cuuint64_t bytes = 0;
  OK(cu->MemPoolGetAttribute(pool, attribute, &bytes));
  return bytes;
}

static void pools(void) {
  CUmemoryPool pool = new_pool(0);
  CUdeviceptr address;
  OK(cu->MemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
  OK(cu->MemAllocFromPoolAsync(&address, 1 << 20, pool, first));
  EXPECT(pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == 1 << 20);
  OK(cu->MemFreeAsync(address, first));
  OK(cu->StreamSynchronize(first));
  EXPECT(pool_bytes(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == 0);
  EXPECT(pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) >= 1 << 20);
  OK(cu->MemPoolTrimTo(pool, 0));
  EXPECT(pool_bytes(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == 0);
  OK(cu->MemPoolDestroy(pool));
  OK(cu->DeviceGetDefaultMemPool(&pool, 0));
  GIVES(INVALID_VALUE, cu->MemPoolDestroy(pool));
}

static void copies(void) {
  CUdeviceptr address;
  int source[4] = {1, 2, 3, 4}, result[4] = {0};
  OK(cu->MemAlloc(&address, sizeof source));
  OK(cu->MemcpyAsync(address, AT(source), sizeof source, first));
  source[0] = -1;
  OK(cu->MemsetD16Async(address + 4, 0x0102, 2, first));
  OK(cu->MemcpyAsync(AT(result), address, sizeof result, first));
  EXPECT(!memcmp(result, (int[]){1, 0x01020102, 3, 4}, sizeof result));
  GIVES(INVALID_VALUE, cu->MemcpyAsync(address + 4, AT(source), sizeof source, first));
  GIVES(INVALID_VALUE, cu->MemsetD8Async(address, 0, 17, first));
  GIVES(INVALID_VALUE, cu->MemsetD32Async(address + 2, 0, 1, first));
}

static void boxes(void) {
  CUdeviceptr address;
  unsigned char source[3][4][5], result[2][3][8];
  for (size_t i = 0; i < sizeof source; i++) ((unsigned char *)source)[i] = (unsigned char)i;
  OK(cu->MemAlloc(&address, sizeof result));
  OK(cu->MemsetD2D8Async(address, 8, 0xff, 8, 6, first));
  CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                        .srcHost = source,
                        .srcPitch = 5,
                        .srcHeight = 4,
                        .srcXInBytes = 1,
                        .srcY = 2,
                        .srcZ = 1,
                        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                        .dstDevice = address,
                        .dstPitch = 8,
                        .dstHeight = 3,
                        .WidthInBytes = 3,
                        .Height = 2,
                        .Depth = 2};
  OK(cu->Memcpy3DAsync(&copy, first));
  OK(cu->MemcpyAsync(AT(result), address, sizeof result, first));
  for (int z = 0; z < 2; z++)
    for (int y = 0; y < 3; y++)
      for (int x = 0; x < 8; x++)
        EXPECT(result[z][y][x] == (y < 2 && x < 3 ? source[z + 1][y + 2][x + 1] : 0xff));
  copy.dstPitch = 2;
  GIVES(INVALID_VALUE, cu->Memcpy3DAsync(&copy, first));
  copy.dstPitch = 16;
  GIVES(INVALID_VALUE, cu->Memcpy3DAsync(&copy, first));
}

static void events(void) {
  CUevent start = new_event(), end = new_event(), untimed;
  float time = -1;
  OK(cu->EventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
  OK(cu->EventQuery(start));
  OK(cu->StreamWaitEvent(first, start, 0));
  GIVES(INVALID_HANDLE, cu->EventElapsedTime(&time, start, end));
  volatile int *flag = new_pinned(1);
  OK(cu->EventRecord(start, first));
  OK(launch(spin, first, AT(flag), 0));
  OK(cu->EventRecord(end, first));
  OK(cu->EventRecord(untimed, first));
  GIVES(NOT_READY, cu->EventQuery(end));
  GIVES(NOT_READY, cu->EventElapsedTime(&time, start, end));
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  OK(cu->EventSynchronize(untimed));
  OK(cu->EventElapsedTime(&time, start, end));
  EXPECT(time > 0);
  GIVES(INVALID_HANDLE, cu->EventElapsedTime(&time, start, untimed));
}

static void independence(void) {
  volatile int *cells = new_pinned(2);
  OK(launch(spin, first, AT(cells), 0));
  GIVES(NOT_READY, cu->StreamQuery(first));
  OK(launch(set, second, AT(cells + 1), 5));
  OK(cu->StreamSynchronize(second));
  EXPECT(cells[1] == 5);
  OK(launch(set, second, AT(cells), 1));
  OK(finish(first));
}

static void default_stream(void) {
  CUstream blocking;
  volatile int *cells = new_pinned(3);
  OK(cu->StreamCreateWithPriority(&blocking, CU_STREAM_DEFAULT, 0));
  OK(launch(set, blocking, AT(cells), 9));
  OK(launch(move, NULL, AT(cells + 1), AT(cells)));
  OK(launch(move, blocking, AT(cells + 2), AT(cells + 1)));
  OK(finish(blocking));
  EXPECT(cells[2] == 9);
}

static void write_status(CUstream stream, CUresult status, void *descriptor) {
  (void)stream;
  EXPECT(write(*(int *)descriptor, &status, sizeof status) == sizeof status);
}

static void callbacks(void) {
  int ends[2];
  CUresult status = CUDA_ERROR_UNKNOWN;
  volatile int *cell = new_pinned(1);
  EXPECT(pipe(ends) == 0);
  OK(launch(set, first, AT(cell), 3));
  OK(cu->StreamAddCallback(first, write_status, &ends[1], 0));
  EXPECT(read(ends[0], &status, sizeof status) == sizeof status);
  EXPECT(status == CUDA_SUCCESS && *cell == 3);
  OK(finish(first));
}

static void launches(void) {
  void *parameters[] = {&(CUdeviceptr){AT(new_pinned(1))}, &(int){1}};
  GIVES(INVALID_VALUE, cu->LaunchKernel(set, 0, 1, 1, 1, 1, 1, 0, first, parameters, NULL));
  GIVES(INVALID_VALUE, cu->LaunchKernel(set, 1, 65536, 1, 1, 1, 1, 0, first, parameters, NULL));
  GIVES(INVALID_VALUE, cu->LaunchKernel(set, 1, 1, 1, 64, 32, 1, 0, first, parameters, NULL));
  GIVES(INVALID_VALUE, cu->LaunchKernel(set, 1, 1, 1, 1, 1, 1, 60000, first, parameters, NULL));
  OK(cu->FuncSetAttribute(set, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000));
  OK(cu->LaunchKernel(set, 1, 1, 1, 1, 1, 1, 60000, first, parameters, NULL));
  GIVES(INVALID_VALUE,
        cu->FuncSetAttribute(set, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20));

  int blocks, multiprocessors;
  OK(cu->OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, set, 256, 0));
  OK(cu->DeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  unsigned grid = (unsigned)(blocks * multiprocessors);
  CUlaunchConfig config = {grid + 1, 1, 1, 256, 1, 1, 0, first, &cooperative, 1};
  GIVES(COOPERATIVE_LAUNCH_TOO_LARGE, cu->LaunchKernelEx(&config, move, parameters, NULL));
  config.gridDimX = grid;
  parameters[0] = &(CUdeviceptr){AT(new_pinned(1))};
  **(int **)parameters[0] = 1;
  OK(cu->LaunchKernelEx(&config, spin, parameters, NULL));
  OK(finish(first));
}

static void modules(void) {
  CUfunction function;
  CUmodule other;
  CUdeviceptr address;
  size_t size, offset;
  int value = 0;
  GIVES(NOT_FOUND, cu->ModuleGetFunction(&function, module, "absent"));
  GIVES(NOT_FOUND, cu->ModuleGetGlobal(&address, &size, module, "absent"));
  OK(cu->ModuleGetGlobal(&address, &size, module, "counter"));
  OK(cu->MemcpyAsync(AT(&value), address, size, first));
  EXPECT(size == 4 && value == 7);
  OK(cu->FuncGetParamInfo(set, 1, &offset, &size));
  EXPECT(offset == 8 && size == 4);
  GIVES(INVALID_VALUE, cu->FuncGetParamInfo(set, 2, &offset, &size));

  char log[256] = "";
  CUjit_option keys[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  const char *broken = ".version 8.0\n.target sm_75\n.address_size 64\n.entry k() { frob; }\n";
  GIVES(INVALID_PTX, cu->ModuleLoadDataEx(&other, broken, 2, keys, (void *[]){log, (void *)256}));
  EXPECT(strstr(log, "frob"));
}

static void linking(void) {
  static char user[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                       ".extern .global .align 4 .u32 counter;\n"
                       ".visible .entry fetch(.param .u64 p) {\n"
                       "  .reg .b64 %p; .reg .b32 %v; ld.param.u64 %p, [p];\n"
                       "  ld.global.u32 %v, [counter]; st.global.u32 [%p], %v; ret;\n}";
  CUlinkState linker;
  CUmodule linked;
  CUfunction fetch;
  void *image;
  size_t size;
  OK(cu->LinkCreate(0, NULL, NULL, &linker));
  OK(cu->LinkAddData(linker, CU_JIT_INPUT_PTX, user, sizeof user, "user", 0, NULL, NULL));
  OK(cu->LinkAddData(linker, CU_JIT_INPUT_PTX, (void *)KERNELS, strlen(KERNELS) + 1, NULL, 0, NULL,
                     NULL));
  OK(cu->LinkComplete(linker, &image, &size));
  OK(cu->ModuleLoadDataEx(&linked, image, 0, NULL, NULL));
  OK(cu->LinkDestroy(linker));
  OK(cu->ModuleGetFunction(&fetch, linked, "fetch"));
  volatile int *cell = new_pinned(1);
  OK(launch(fetch, first, AT(cell), 0));
  OK(finish(first));
  EXPECT(*cell == 7);
}

static void begin_capture(CUstreamCaptureMode mode, CUevent fork) {
  OK(cu->StreamBeginCapture(first, mode));
  OK(cu->EventRecord(fork, first));
}

static void graphs(void) {
  CUevent event = new_event();
  volatile int *cells = new_pinned(3);
  CUgraph graph;
  CUgraphExec executable;
  size_t count;
  begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED, event);
  OK(cu->StreamWaitEvent(second, event, 0));
  OK(launch(move, second, AT(cells + 1), AT(cells)));
  OK(cu->EventRecord(event, second));
  OK(cu->StreamWaitEvent(first, event, 0));
  OK(launch(move, first, AT(cells + 2), AT(cells + 1)));
  OK(cu->StreamEndCapture(first, &graph));
  OK(cu->GraphGetNodes(graph, NULL, &count));
  EXPECT(count == 2);
  OK(cu->GraphInstantiateWithFlags(&executable, graph, 0));
  OK(cu->GraphDestroy(graph));
  for (int value = 1; value <= 2; value++) {
    cells[0] = value;
    OK(cu->GraphLaunch(executable, second));
    OK(finish(second));
    EXPECT(cells[2] == value);
  }
}

static void capture_rules(void) {
  CUevent inside = new_event(), outside = new_event();
  volatile int *cell = new_pinned(1);
  CUgraph graph;
  GIVES(ILLEGAL_STATE, cu->StreamEndCapture(first, &graph));
  GIVES(STREAM_CAPTURE_UNSUPPORTED, cu->StreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_RELAXED));

  begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED, inside);
  GIVES(STREAM_CAPTURE_UNSUPPORTED, cu->StreamQuery(first));
  GIVES(STREAM_CAPTURE_INVALIDATED, launch(set, first, AT(cell), 1));
  GIVES(STREAM_CAPTURE_INVALIDATED, cu->StreamEndCapture(first, &graph));

  begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED, inside);
  OK(cu->StreamWaitEvent(second, inside, 0));
  OK(launch(set, second, AT(cell), 1));
  GIVES(STREAM_CAPTURE_UNJOINED, cu->StreamEndCapture(first, &graph));
  GIVES(INVALID_VALUE, cu->StreamWaitEvent(second, inside, 0));

  OK(cu->EventRecord(outside, second));
  begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED, inside);
  GIVES(STREAM_CAPTURE_ISOLATION, cu->StreamWaitEvent(first, outside, 0));
  GIVES(STREAM_CAPTURE_INVALIDATED, cu->StreamEndCapture(first, &graph));

  begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED, inside);
  GIVES(CAPTURED_EVENT, cu->EventQuery(inside));
  GIVES(STREAM_CAPTURE_INVALIDATED, cu->StreamEndCapture(first, &graph));

  begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED, inside);
  GIVES(STREAM_CAPTURE_UNSUPPORTED, cu->CtxSynchronize());
  GIVES(STREAM_CAPTURE_INVALIDATED, cu->StreamEndCapture(first, &graph));

  begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED, inside);
  GIVES(STREAM_CAPTURE_UNSUPPORTED, cu->StreamAddCallback(first, write_status, NULL, 0));
  GIVES(STREAM_CAPTURE_INVALIDATED, cu->StreamEndCapture(first, &graph));

  OK(cu->CtxSynchronize());
  EXPECT(*cell == 0);
}

static void capture_modes(void) {
  CUevent event = new_event();
  CUdeviceptr address, pooled;
  CUgraph graph;
  CUgraphExec executable;
  OK(cu->MemAlloc(&address, 4));
  OK(cu->MemAllocFromPoolAsync(&pooled, 4, new_pool(0), first));
  begin_capture(CU_STREAM_CAPTURE_MODE_GLOBAL, event);
  GIVES(STREAM_CAPTURE_UNSUPPORTED, cu->MemFree(address));
  GIVES(STREAM_CAPTURE_INVALIDATED, cu->StreamEndCapture(first, &graph));

  begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED, event);
  OK(cu->MemFree(address));
  OK(cu->StreamSynchronize(second));
  GIVES(INVALID_VALUE, cu->MemFreeAsync(pooled, first));
  OK(cu->StreamEndCapture(first, &graph));

  OK(cu->GraphInstantiateWithFlags(&executable, graph, 0));
  begin_capture(CU_STREAM_CAPTURE_MODE_RELAXED, event);
  GIVES(STREAM_CAPTURE_UNSUPPORTED, cu->GraphLaunch(executable, first));
  GIVES(STREAM_CAPTURE_INVALIDATED, cu->StreamEndCapture(first, &graph));
}

static void forks(void) {
  pid_t child = fork();
  if (child == 0) _exit((int)cu->CtxPushCurrent(context));
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status));
  GIVES(NOT_INITIALIZED, (CUresult)WEXITSTATUS(status));
}

const Rule ANY_DEVICE_RULES[] = {
    {"needs a current context, and counts retains", contexts},
    {"refuses empty and huge allocations, and frees each once", allocations},
    {"lets kernels reach registered memory", registration},
    {"keeps a pool's memory until it is trimmed", pools},
    {"is done with pageable memory when a copy returns, and checks bounds", copies},
    {"copies a box between pitched memories", boxes},
    {"times only events that are timed, recorded and finished", events},
    {"runs one stream while a kernel spins in another", independence},
    {"orders the default stream with blocking streams", default_stream},
    {"fires a callback that nobody polls for", callbacks},
    {"refuses launches past the limits", launches},
    {"finds kernels and variables, and logs a bad module", modules},
    {"links PTX", linking},
    {"replays a capture that forks and joins", graphs},
    {"spoils a capture that breaks a rule", capture_rules},
    {"allows frees only during a relaxed capture", capture_modes},
    {"is not initialised in a forked child", forks},
    {NULL, NULL},
};
