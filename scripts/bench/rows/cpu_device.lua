-- The device against plain Lua. It is the CPU device that has to work for it.

local cuda = require "cuda"
local measure = require "measure"

local COUNT = 10000000

---@return fun(): number
local function saxpy_kernel()
  local kernel = cuda.kernel [[
    __global__ void saxpy(float a, const float *x, float *y, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] += a * x[i];
    }]]
  local x, y = cuda.full(COUNT, 3, "float32"), cuda.zeros(COUNT, "float32")
  return function()
    y:fill(1)
    local seconds = measure.wall(1, function()
      kernel:launch(COUNT, 2, x, y, COUNT)
    end)
    assert(y:bytes() == string.pack("f", 7):rep(COUNT), "wrong result")
    return seconds
  end
end

---@return fun(): number
local function saxpy_loop()
  local xs, ys = {}, {}
  for i = 1, COUNT do
    xs[i], ys[i] = 3.0, 1.0
  end
  return function()
    local before = ys[COUNT]
    local seconds = measure.wall(1, function()
      local a, x, y = 2.0, xs, ys
      for i = 1, COUNT do
        y[i] = y[i] + a * x[i]
      end
    end)
    assert(ys[COUNT] == before + 6, "wrong result")
    return seconds
  end
end

---@type bench.Row[]
return {
  {
    name = "saxpy",
    title = "saxpy on 10^7 elements, against a Lua loop",
    setup = saxpy_kernel,
    rivals = { ["plain Lua"] = saxpy_loop },
    target = 1 / 3,
    cpu = true,
  },
}
