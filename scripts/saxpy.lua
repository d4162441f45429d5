-- y = a * x + y with a CUDA C++ kernel, and the memory bandwidth that it reaches.

local cuda = require "cuda"

local count = cuda.device().is_cpu and 1 << 18 or 1 << 26

local saxpy = cuda.kernel [[
  __global__ void saxpy(float a, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
  }]]

local pattern = {}
for i = 1, 1024 do
  pattern[i] = string.pack("f", i)
end
local x = cuda.from_bytes(table.concat(pattern):rep(count // 1024), "float32")
local y = cuda.full(count, 1, "float32")

saxpy:launch(count, 2, x, y, count)
for i = 1, 1024 do
  pattern[i] = string.pack("f", 2 * i + 1)
end
assert(y:bytes() == table.concat(pattern):rep(count // 1024), "wrong result")

local seconds = cuda.time(function()
  saxpy:launch(count, 2, x, y, count)
end)
print(
  ("saxpy on %d floats: %.3f ms, %.1f GB/s"):format(
    count,
    seconds * 1e3,
    3 * x.nbytes / seconds / 1e9
  )
)
