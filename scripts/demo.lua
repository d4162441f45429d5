-- Runs a kernel, checks it against plain Lua, and prints the device and the timing.

local cuda = require "cuda"

local device = cuda.device()
local count = device.is_cpu and 200000 or 2000000
local LIMIT <const> = 64

local collatz = cuda.kernel [[
  __global__ void collatz(int *steps, int count, int limit) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    long long n = i + 1;
    int taken = 0;
    for (; n != 1 && taken < limit; taken++) n = n % 2 ? 3 * n + 1 : n / 2;
    steps[i] = taken;
  }]]
local steps = cuda.empty(count, "int32")
local on_device = cuda.time(function()
  collatz:launch(count, steps, count, LIMIT)
end, 3)

local results, start = steps:totable(), cuda.clock()
for i = 1, count do
  local n, taken = i, 0
  while n ~= 1 and taken < LIMIT do
    n, taken = n % 2 == 1 and 3 * n + 1 or n // 2, taken + 1
  end
  assert(results[i] == taken)
end
local in_lua = cuda.clock() - start

print(device)
print(
  ("%d Collatz walks: %.3f ms on the device, %.0f ms in plain Lua, same results"):format(
    count,
    on_device * 1e3,
    in_lua * 1e3
  )
)
