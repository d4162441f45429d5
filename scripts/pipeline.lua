-- Uploads, computes and downloads in chunks. The loop is the same on one stream and on three:
-- luacuda inserts the waits, and chunks that do not touch overlap.

local cuda = require "cuda"

local device = cuda.device()
local CHUNKS = 16
local chunk, rounds = 1 << 21, 2000
if device.is_cpu then
  chunk, rounds = 1 << 10, 10
end

local scramble = cuda.kernel [[
  __global__ void scramble(unsigned *x, int n, int rounds) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned value = x[i] + i;
    while (rounds--) value = value * value + 12345;
    x[i] = value;
  }]]

local input = cuda.empty({ CHUNKS, chunk }, "uint32", { memory = "pinned" })
local output = cuda.empty({ CHUNKS, chunk }, "uint32", { memory = "pinned" })
local work = cuda.empty({ CHUNKS, chunk }, "uint32")
for c = 1, CHUNKS do
  input[c]:fill(c)
end

---@param up cuda.Stream
---@param down cuda.Stream
---@return number seconds
local function run(up, down)
  output:fill(0)
  local seconds = cuda.time(function()
    for c = 1, CHUNKS do
      work[c]:copy_from(input[c], { stream = up })
      scramble:launch(chunk, work[c], chunk, rounds)
      output[c]:copy_from(work[c], { stream = down })
    end
  end, 5)
  for c = 1, CHUNKS do
    for _, i in ipairs { 1, chunk // 3, chunk } do
      local value = c + i - 1
      for _ = 1, rounds do
        value = (value * value + 12345) & 0xffffffff
      end
      assert(output[c][i] == value, "wrong result")
    end
  end
  return seconds
end

local serial = run(device.stream, device.stream)
local overlapped = run(device.upload_stream, device.download_stream)
print(
  ("one stream %.2f ms, three streams %.2f ms: %.2f times as fast"):format(
    serial * 1e3,
    overlapped * 1e3,
    serial / overlapped
  )
)
