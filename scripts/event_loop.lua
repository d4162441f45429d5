-- Coroutines that share one event loop: each has a stream of its own, and yields while it works.

local cuda = require "cuda"

local count = cuda.device().is_cpu and 1 << 12 or 1 << 22

local iterate = cuda.kernel [[
  __global__ void iterate(double *x, int n, double square, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    while (rounds--) x[i] = (x[i] + square / x[i]) / 2;
  }]]

local running = 0

---Finds a square root by Newton's method, a few rounds at a time.
---@async
---@param square number
local function task(square)
  local stream <close> = cuda.stream()
  local _ <close> = cuda.use(stream)
  local x, batches = cuda.full(count, square, "float64"), 0
  repeat
    iterate:launch(count, x, count, square, 4)
    stream:await()
    batches = batches + 1
  until math.abs(x[count] ^ 2 / square - 1) < 1e-15
  assert(math.abs(x[1] / math.sqrt(square) - 1) < 1e-15, "wrong result")
  print(("the root of %g is %.12g, after %d batches"):format(square, x[1], batches))
  running = running - 1
end

for _, square in ipairs { 1e30, 1e10, 2 } do
  running = running + 1
  coroutine.wrap(task)(square)
end

-- A loop that has sockets too would sleep in poll(2) until cuda.poll_fd() is readable.
while running > 0 do
  cuda.poll()
end
