/* The hosts' own use of CUDA. */
#include "host.h"

#include "cpu/cpu.h"
#include "driver/libcuda.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DELAY_MICROSECONDS = 30000, GATE_MILLISECONDS = 10000 };

static const Driver *chosen;
static atomic_bool gate_is_open, gate_gave_way;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the names of the linker's --wrap */
const Driver *__real_cpu_driver(void);
Error *__real_libcuda_load(const Driver **loaded);

static void choose(void) {
  const char *choice = getenv("LUACUDA_DEVICE");
  const Driver *real = __real_cpu_driver();
  Error *error = choice && strcmp(choice, "cpu") == 0 ? NULL : __real_libcuda_load(&real);
  if (error) FAIL_CASE("%s", error->message);
  chosen = counted_driver(real);
  EXPECT(chosen->Init(0) == CUDA_SUCCESS);
}

const Driver *__wrap_cpu_driver(void) { return driver(); }

Error *__wrap_libcuda_load(const Driver **loaded) {
  *loaded = driver();
  return NULL;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */

const Driver *driver(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, choose);
  return chosen;
}

void *libcuda_function(const char *name) {
  void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  EXPECT(function);
  return function;
}

void check_result(CUresult result, const char *file, int line) {
  const char *text = "";
  if (result) driver()->GetErrorString(result, &text);
  if (result) fail(file, line, "CUDA error %d: %s", (int)result, text);
}

CUcontext enter_device(int ordinal) {
  CUdevice device;
  CUcontext context;
  CU(DeviceGet, &device, ordinal);
  CU(DevicePrimaryCtxRetain, &context, device);
  CU(CtxPushCurrent, context);
  return context;
}

CUcontext current_context(void) {
  CUcontext context = NULL;
  driver()->CtxGetCurrent(&context);
  return context;
}

CUstream new_stream(void) {
  CUstream stream;
  CU(StreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, 0);
  return stream;
}

int32_t *new_integers(int count) {
  CUdeviceptr address;
  CU(MemAlloc, &address, (size_t)count * sizeof(int32_t));
  int32_t *memory = (int32_t *)address; /* NOLINT(performance-no-int-to-ptr) */
  for (int i = 0; i < count; i++) fill_integers(memory + i, 1, i + 1, NULL);
  CU(StreamSynchronize, NULL);
  return memory;
}

void fill_integers(int32_t *memory, int count, int32_t value, CUstream stream) {
  CU(MemsetD32Async, (CUdeviceptr)memory, (unsigned)value, (size_t)count, stream);
}

int32_t read_integer(const int32_t *memory, CUstream stream) {
  int32_t value = 0;
  CU(MemcpyAsync, (CUdeviceptr)&value, (CUdeviceptr)memory, sizeof value, stream);
  CU(StreamSynchronize, stream);
  return value;
}

static void pause_stream(CUstream stream, CUresult result, void *is_gate) {
  (void)stream;
  (void)result;
  if (!is_gate) {
    usleep(DELAY_MICROSECONDS);
    return;
  }
  for (int waited = 0; !gate_is_open && waited < GATE_MILLISECONDS; waited++) usleep(1000);
  gate_gave_way = !gate_is_open;
}

void delay(CUstream stream) { CU(StreamAddCallback, stream, pause_stream, NULL, 0); }

void close_gate(CUstream stream) {
  gate_is_open = false;
  CU(StreamAddCallback, stream, pause_stream, &gate_is_open, 0);
}

void open_gate(void) {
  if (gate_gave_way) FAIL_CASE("something waited for the gate");
  gate_is_open = true;
}
