-- Sums integers in shared memory, a block at a time, until one value is left.

local cuda = require "cuda"

local BLOCK, PER_THREAD = 256, 8
local count = cuda.device().is_cpu and 100003 or 50000017

local module = cuda.module(
  [[
  __global__ void count_up(long long *x, long long n) {
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = i + 1;
  }

  __global__ void sum_blocks(const long long *x, long long *sums, long long n) {
    __shared__ long long partial[BLOCK];
    long long sum = 0, first = (long long)blockIdx.x * BLOCK * PER_THREAD + threadIdx.x;
    for (int k = 0; k < PER_THREAD; k++)
      if (first + k * BLOCK < n) sum += x[first + k * BLOCK];
    partial[threadIdx.x] = sum;
    for (int half = BLOCK / 2; half > 0; half /= 2) {
      __syncthreads();
      if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
  }]],
  { defines = { BLOCK = BLOCK, PER_THREAD = PER_THREAD } }
)
local sum_blocks = module:kernel("sum_blocks")

---@param x cuda.Buffer
---@return cuda.Buffer
local function sum(x)
  while #x > 1 do
    local sums = cuda.empty((#x - 1) // (BLOCK * PER_THREAD) + 1, "int64")
    sum_blocks:launch({ grid = #sums, block = BLOCK }, x, sums, #x)
    x = sums
  end
  return x
end

local x = cuda.empty(count, "int64")
module:kernel("count_up"):launch(count, x, count)
local total = sum(x)[1]
assert(total == count * (count + 1) // 2, "wrong result")

local seconds = cuda.time(function()
  sum(x)
end)
print(
  ("1 + 2 + ... + %d = %d: %.3f ms, %.1f GB/s"):format(
    count,
    total,
    seconds * 1e3,
    x.nbytes / seconds / 1e9
  )
)
