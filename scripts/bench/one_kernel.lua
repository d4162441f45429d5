-- A whole process that runs one kernel and checks it: one_kernel.lua cpp|lua

local cuda = require "cuda"

local twice = cuda.kernel(
  arg[1] == "cpp" and "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }"
    or function(x)
      local i = cuda.global_index()
      x[i] = 2 * x[i]
    end
)
local x = cuda.array({ 1, 2, 3, 4 }, "float32")
twice:launch({ grid = 1, block = #x }, x)
assert(x[4] == 8)
