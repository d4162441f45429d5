-- Runs the kernels of spec/cpu/kernels, in which each thread returns one number.
local assert = require "luassert"
local cuda = require "cuda"

local each_thread = {}

local function product(extent)
  if type(extent) == "number" then return extent end
  return extent[1] * extent[2] * extent[3]
end

function each_thread.run(module, name, config)
  config.grid = config.grid or 1
  local results <close> = cuda.zeros(product(config.grid) * product(config.block), "int64")
  local scratch <close> = cuda.zeros(256, "int32")
  module:kernel(name):launch(config, results, scratch)
  return results:totable()
end

-- Asserts that thread t of block b, both counted from 0, returns `model(t, b)`.
function each_thread.check(module, name, config, model)
  local results, expected = each_thread.run(module, name, config), {}
  local threads = product(config.block)
  for i = 0, #results - 1 do expected[i + 1] = model(i % threads, i // threads) end
  assert.are.same(expected, results)
end

return each_thread
