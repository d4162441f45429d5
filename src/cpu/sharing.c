/* Memory and semaphores shared with another process or API, none of which a CPU device has. */
#include "cpu/call.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define REFUSED(name, what, ...)                                                                   \
  CUresult cpu_##name(__VA_ARGS__) {                                                               \
    ENTER();                                                                                       \
    return NEEDS_GPU(what);                                                                        \
  }

// NOLINTBEGIN(misc-unused-parameters)
#define PROCESS "sharing memory with another process"
REFUSED(IpcGetMemHandle, PROCESS, CUipcMemHandle *handle, CUdeviceptr address)
REFUSED(IpcOpenMemHandle, PROCESS, CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
REFUSED(IpcCloseMemHandle, PROCESS, CUdeviceptr address)

#define MEMORY "external memory"
REFUSED(ImportExternalMemory, MEMORY, CUexternalMemory *memory,
        const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *description)
REFUSED(ExternalMemoryGetMappedBuffer, MEMORY, CUdeviceptr *address, CUexternalMemory memory,
        const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *description)
REFUSED(DestroyExternalMemory, MEMORY, CUexternalMemory memory)

#define SEMAPHORE "an external semaphore"
REFUSED(ImportExternalSemaphore, SEMAPHORE, CUexternalSemaphore *semaphore,
        const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *description)
REFUSED(SignalExternalSemaphoresAsync, SEMAPHORE, const CUexternalSemaphore *semaphores,
        const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *parameters, unsigned count, CUstream stream)
REFUSED(WaitExternalSemaphoresAsync, SEMAPHORE, const CUexternalSemaphore *semaphores,
        const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *parameters, unsigned count, CUstream stream)
REFUSED(DestroyExternalSemaphore, SEMAPHORE, CUexternalSemaphore semaphore)
// NOLINTEND(misc-unused-parameters)
