local cuda = require "cuda"
local fusing = require "spec.fusing.support"

fusing.prepare(_ENV)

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

LOOPS["bodies that pull each other, an axis at a time"] = function()
  local x, y, vx, vy = sample(1, SIDE), sample(2, SIDE), sample(3, SIDE), sample(4, SIDE)
  return function()
    local dx, dy = x - x:reshape { SIDE, 1 }, y - y:reshape { SIDE, 1 }
    local pull = 1e-3 / (dx * dx + dy * dy + 0.1)
    vx, vy = vx + (dx * pull):sum { axis = 2 }, vy + (dy * pull):sum { axis = 2 }
    x, y = x + 0.01 * vx, y + 0.01 * vy
    return x
  end
end

LOOPS["a map whose means are left unread"] = function()
  local x = sample(1)
  return function()
    x = 3.7 * x * (1 - x)
    return x:mean { keepdims = true }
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
  for name, begin in pairs(LOOPS) do
    it("ends, with the bits of separate kernels: " .. name, function()
      fusing.tune("off")
      local expected = run(begin(), 60):bytes()
      fusing.tune("plain", LARGE)
      local round = begin()
      for _ = 1, 4 do
        run(round, 12)
        cuda.synchronize()
      end
      assert.is_true(run(round, 12):bytes() == expected)
    end)
  end

  for name, begin in pairs(LOOPS) do
    if not name:find("tangle [2-6]") then
      it("settles on a few kernels: " .. name, function()
        fusing.tune("wait", LARGE)
        local round, loads, launches = begin(), {}, 0
        for i = 1, 6 do
          local profile = cuda.profile(function() run(round, 48) end)
          loads[i], launches = profile.compiles + profile.cache_hits, 0
          for _, row in ipairs(profile.operations) do launches = launches + row.calls end
        end
        assert.is_true(loads[1] <= 24 and loads[5] + loads[6] == 0, table.concat(loads, " "))
        assert.is_true(name:find("tangle") ~= nil or launches <= 48 * 3 // 2, launches)
      end)
    end
  end
end)

describe("a loop that waits in each round", function()
  it("stores what it carries, and runs its last kernel from the third round on", function()
    local x, velocity = fusing.input(), fusing.input()
    local function round()
      velocity = 0.9 * velocity - x:tanh()
      x = x + 0.1 * velocity
    end
    for _ = 1, 2 do fusing.work(round) end
    for _ = 1, 40 do fusing.queues({ "fused: multiply, tanh, subtract, multiply, add" }, round) end
  end)

  it("goes on storing a value that only an older recipe reads", function()
    local x = fusing.input { 64, 64 }
    local function round()
      local shifted = x - x:exp():sum({ axis = 2, keepdims = true }):log()
      shifted:min()
      return shifted:cos()
    end
    for _ = 1, 4 do fusing.work(round) end
    local expected = fusing.work(round)
    for _ = 1, 40 do fusing.queues(expected, round) end
  end)
end)

describe("a loop of writes", function()
  it("stores a carried value first if the write takes only slices of it", function()
    local height, flow = sample(1, 257), sample(2, 256)
    local function round()
      flow = flow - 0.5 * (height:slice(2) - height:slice(1, -2))
      local inner = height:slice(2, -2)
      inner:copy_from(inner - 0.5 * (flow:slice(2) - flow:slice(1, -2)))
    end
    fusing.tune("wait", LARGE)
    run(round, 6)
    local fused = 0
    for _, name in ipairs((fusing.work(function() run(round, 40) end))) do
      if name:find("^fused") then
        assert.are.equal("fused: subtract, multiply, subtract", name)
        fused = fused + 1
      end
    end
    assert.are.equal(2 * 40, fused)
  end)

  it("leaves a large term that is not used yet to the write that takes it", function()
    local x, first, second = fusing.input(), fusing.input(), fusing.input()
    local names = fusing.work(function()
      local term = x * x
      first:copy_from(2 * x + 1)
      second:copy_from(term - 1)
    end)
    assert.are.same({ "fused: multiply, add", "fused: multiply, subtract" }, names)
  end)
end)
