-- Work that is awkward for fusing, which must not slow it down. These rows have no peers: compare
-- them with a run under LUACUDA_FUSE=0, or with another build's.

local cuda = require "cuda"
local measure = require "measure"

local SMALL, LARGE, CALLS, EXPRESSIONS, MILLION = 256, 1 << 24, 2000, 300, 1000000
local X, Y, NUMBER = 0.75, -0.5, 0.3

---Each step of an expression: how it is done to a buffer, and to a number.
---@type [function, function][]
local STEPS = {
  { function(a) return a:sin() end, math.sin },
  { function(a) return a:cos() end, math.cos },
  { function(a) return a:abs() end, math.abs },
}
for _, pair in ipairs {
  { function(a, b) return a + b end },
  { function(a, b) return a - b end },
  { function(a, b) return a * b end },
  { cuda.minimum, math.min },
  { cuda.maximum, math.max },
} do
  local on_buffers, on_numbers = pair[1], pair[2] or pair[1]
  for operand, value in ipairs { X, Y, NUMBER } do
    table.insert(STEPS, {
      function(a, operands) return on_buffers(a, operands[operand]) end,
      function(a) return on_numbers(a, value) end,
    })
  end
end

---Makes expressions that it has not made before, from steps whose own kernels have all run.
---@param count integer of elements
---@return fun(length: integer): (function, number) # gives one, and its value in Lua
local function expression_maker(count)
  local operands = { cuda.full(count, X, "float32"), cuda.full(count, Y, "float32"), NUMBER }
  for _, step in ipairs(STEPS) do assert(step[1](operands[1], operands)[1]) end
  math.randomseed(count)
  local seen = {}
  return function(length)
    local picks = {}
    repeat
      for i = 1, length do picks[i] = math.random(#STEPS) end
    until not seen[table.concat(picks, " ")]
    seen[table.concat(picks, " ")] = true
    local expected = X
    for _, pick in ipairs(picks) do expected = STEPS[pick][2](expected) end
    return function()
      local value = operands[1]
      for _, pick in ipairs(picks) do value = STEPS[pick][1](value, operands) end
      return value
    end, expected
  end
end

---@param count integer of elements
---@return fun(): number
local function first_call_sampler(count)
  local make = expression_maker(count)
  return function()
    local expression, expected = make(8)
    local result
    local seconds = measure.wall(1, function() result = expression() end)
    assert(math.abs(result[count] - expected) < 1e-4, "wrong result")
    return seconds
  end
end

---@return fun(): number
local function never_repeating_sampler()
  local make = expression_maker(SMALL)
  return function()
    local expressions, expected = {}, {}
    for i = 1, EXPRESSIONS do expressions[i], expected[i] = make(math.random(3, 12)) end
    return measure.wall(EXPRESSIONS, function()
      for i, expression in ipairs(expressions) do
        assert(math.abs(expression()[SMALL] - expected[i]) < 1e-4, "wrong result")
      end
    end)
  end
end

---The folder also takes the place of the cache that the driver and NVRTC share.
---@return number
local function with_empty_cache()
  local folder = os.tmpname()
  assert(os.remove(folder))
  local seconds = measure.process("env", "LUACUDA_CACHE_DIR=" .. folder,
    "CUDA_CACHE_PATH=" .. folder .. "/driver", measure.command, measure.folder .. "/regression.lua")
  measure.process("rm", "-r", folder)
  return seconds
end

---Each result is a launch of its own, and is kept until the sample ends.
---@param waits boolean
---@return fun(): number
local function one_operator_sampler(waits)
  local x = cuda.full(SMALL, 1, "float32")
  return measure.warmed_up(function()
    local results = {}
    local seconds = measure.wall(CALLS, function()
      for i = 1, CALLS do
        results[i] = x + i
        if waits then cuda.synchronize() else measure.queue(results[i]) end
      end
    end)
    assert(results[1][1] == 2 and results[CALLS][SMALL] == CALLS + 1, "wrong result")
    for _, result in ipairs(results) do result:close() end
    return seconds
  end)
end

---Nothing asks for the sum until the end, so fusing has to cut the chain by itself.
---@return fun(): number
local function accumulating_sampler()
  local x, device = cuda.full(SMALL, 1, "float32"), cuda.device()
  local function held() return device:memory_info().used + 1024 * collectgarbage("count") end
  local function accumulate(count)
    local sum, before = cuda.zeros(SMALL, "float32"), held()
    local seconds = measure.wall(count, function()
      for _ = 1, count do sum = sum + x end
      assert(held() - before < 32 << 20, "memory grew")
    end)
    assert(sum[SMALL] == count, "wrong result")
    return seconds
  end
  -- The round that only warms up need not take seconds.
  local next_sample = measure.warmed_up(function() return accumulate(CALLS) end)
  return function()
    local seconds = next_sample()
    next_sample = function() return accumulate(MILLION) end
    return seconds
  end
end

---@type bench.Row[]
return {
  { name = "first_call", title = "first call of a new expression of 8 steps, 256 elements",
    rounds = 41, cpu = true, setup = function() return first_call_sampler(SMALL) end },
  { name = "first_large_call", title = "first call of a new expression of 8 steps, 2^24 elements",
    rounds = 41, setup = function() return first_call_sampler(LARGE) end },
  { name = "never_repeating", title = "expressions of 3 to 12 steps that never repeat, each read",
    cpu = true, setup = never_repeating_sampler },
  { name = "empty_cache", title = "whole process of a logistic regression, with an empty cache",
    rounds = 1, limit = 1.1, cpu = true, setup = function() return with_empty_cache end },
  { name = "one_operator", title = "one operator by itself, 256 elements",
    cpu = true, setup = function() return one_operator_sampler(false) end },
  { name = "one_operator_waiting", title = "one operator and a wait, 256 elements",
    cpu = true, setup = function() return one_operator_sampler(true) end },
  { name = "accumulating", title = "one of a million sum = sum + x, read at the end, 256 elements",
    rounds = 1, setup = accumulating_sampler },
}
