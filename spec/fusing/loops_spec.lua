local cuda = require "cuda"

local native = cuda._require "cuda.native"

local SIDE, LARGE = 16, 64

---@param seed integer
---@param shape? integer|integer[]
---@return cuda.Buffer
local function sample(seed, shape)
  return cuda.random(seed):uniform(shape or SIDE * SIDE, "float32")
end

---Each gives a function that takes one round, and returns a result.
---@type table<string, fun(): fun(): cuda.Buffer>
local LOOPS = {}

LOOPS["Runge-Kutta steps of three variables"] = function()
  local x, y, z, h = sample(1), sample(2), sample(3), 0.005
  local function slope(a, b, c) return 10 * (b - a), a * (28 - c) - b, a * b - 8 / 3 * c end
  return function()
    local a1, b1, c1 = slope(x, y, z)
    local a2, b2, c2 = slope(x + h / 2 * a1, y + h / 2 * b1, z + h / 2 * c1)
    local a3, b3, c3 = slope(x + h / 2 * a2, y + h / 2 * b2, z + h / 2 * c2)
    local a4, b4, c4 = slope(x + h * a3, y + h * b3, z + h * c3)
    x = x + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)
    y = y + h / 6 * (b1 + 2 * b2 + 2 * b3 + b4)
    z = z + h / 6 * (c1 + 2 * c2 + 2 * c3 + c4)
    return x
  end
end

local STEPS = {
  function(a, b) return a + b end,
  function(a, b) return a - b end,
  function(a, b) return a * b:sin() end,
  function(a) return a * 0.3 end,
}

---A body in which each step takes a recent value and any earlier one.
---@param seed integer
---@return fun(): cuda.Buffer
local function tangle(seed)
  math.randomseed(seed)
  local variables, body = {}, {}
  for i = 1, math.random(2, 6) do variables[i] = sample(i) end
  for i = 1, math.random(10, 70) do
    local count = #variables + i - 1
    local recent = math.random(math.max(1, count - 3), count)
    body[i] = { STEPS[math.random(#STEPS)], recent, math.random(count) }
  end
  return function()
    local values = { table.unpack(variables) }
    for _, step in ipairs(body) do
      values[#values + 1] = step[1](values[step[2]], values[step[3]])
    end
    for i, old in ipairs(variables) do variables[i] = (values[#values + 1 - i] + old):sin() end
    return variables[1]
  end
end

for seed = 1, 6 do
  LOOPS["tangle " .. seed] = function() return tangle(seed) end
end

---@param round fun(): cuda.Buffer
---@param count integer
---@return cuda.Buffer
local function run(round, count)
  for _ = 2, count do round() end
  return round()
end

describe("a loop that waits for nothing", function()
  after_each(function() native.tune_fusing("usual") end)

  for name, begin in pairs(LOOPS) do
    it("ends, with the bits of separate kernels: " .. name, function()
      native.tune_fusing("off")
      local expected = run(begin(), 60):bytes()
      native.tune_fusing("plain", LARGE)
      local round = begin()
      for _ = 1, 4 do
        run(round, 12)
        cuda.synchronize()
      end
      assert.is_true(run(round, 12):bytes() == expected)
    end)
  end
end)
