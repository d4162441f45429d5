// EACH_THREAD(name) { return ...; } makes a kernel that stores what each thread returns. `t` is the
// thread's rank in its block.
#define EACH_THREAD(name)                                                                          \
  __device__ __forceinline__ long long name##_thread(int t, int *scratch);                         \
  extern "C" __global__ void name(long long *results, int *scratch) {                              \
    int t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);                   \
    int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);                    \
    results[block * blockDim.x * blockDim.y * blockDim.z + t] = name##_thread(t, scratch);         \
  }                                                                                                \
  __device__ __forceinline__ long long name##_thread(int t, int *scratch)
