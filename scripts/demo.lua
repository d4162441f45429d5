-- Draws a Julia set with a kernel written in Lua, and checks it against the same function run by
-- the Lua interpreter.

local cuda = require "cuda"

local device = cuda.device()
local width = device.is_cpu and 640 or 1280
local height = width * 9 // 16
local LIMIT <const> = 300

---How many rounds of z = z^2 + c the point under a pixel lasts.
---@param row integer
---@param column integer
---@return integer
local function lifetime(row, column)
  local x, y = 3.2 * (column - width / 2) / width, 3.2 * (height / 2 - row) / width
  for round = 1, LIMIT do
    x, y = x * x - y * y - 0.8, 2 * x * y + 0.156
    if x * x + y * y > 4 then return round end
  end
  return LIMIT
end

-- Fused multiply-adds round differently from Lua. Without them, every bit agrees.
local julia = cuda.kernel(function(rounds)
  local column, row = cuda.global_index()
  rounds[row][column] = lifetime(row, column)
end, { fma = false })

local rounds = cuda.empty({ height, width }, "int32")
local on_device = cuda.time(function() julia:launch({ threads = { width, height } }, rounds) end, 1)

local results, start = rounds:totable(), cuda.clock()
for row = 1, height do
  for column = 1, width do
    assert(results[row][column] == lifetime(row, column), "wrong result")
  end
end
local in_lua = cuda.clock() - start

-- Each pixel meets three exponents, for red, green and blue.
local picture = cuda.map(function(round, exponent)
  return cuda.uint8(255 * (round / LIMIT) ^ exponent)
end, rounds:reshape { height, width, 1 }, cuda.array { 1.3, 0.75, 0.45 })
picture:save("demo.png")

print(device)
print(("a Julia set of %d x %d: %.2f ms on the device, %.0f ms in plain Lua, same results")
  :format(width, height, on_device * 1e3, in_lua * 1e3))
print("wrote demo.png")
