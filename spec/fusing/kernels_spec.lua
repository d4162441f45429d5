local cuda = require "cuda"
local fusing = require "spec.fusing.support"
local numpy = require "spec.numpy"
local support = require "spec.support"

local input, queues, same = fusing.input, fusing.queues, numpy.assert_same
local ROWS = { axis = 2, keepdims = true }

local function this_line() return debug.getinfo(2, "l").currentline end

fusing.prepare(_ENV)

-- Each is the kernel's steps, an expression of two matrices, and the same in NumPy.
local EXPRESSIONS = {
  ["a chain"] = { "multiply, add, abs",
    function(x, y) return (2 * x + y):abs() end, "abs(2 * x + y)" },
  ["a chain with a choice"] = { "gt, multiply, where",
    function(x, y) return cuda.where(x:gt(y), x * y, 1) end, "np.where(x > y, x * y, 1)" },
  ["broadcasts of results"] = { "add, multiply, subtract",
    function(x, y) return (x[1] + 1) - y:slice(1, 1, 2) * 3 end, "(x[0] + 1) - y[:, :1] * 3" },
  ["slices of a result"] = { "multiply, subtract", function(x, y)
    local product = x * y
    return product:slice(2) - product:slice(1, -2)
  end, "np.diff(x * y, axis=0)" },
  ["a result that is transposed and reshaped"] = { "add, multiply",
    function(x, y) return (x + y):reshape({ 32, 128 }):transpose() * 2 end,
    "(x + y).reshape(32, 128).T * 2" },
  ["conversions"] = { "multiply, astype int8, add, astype float16",
    function(x) return ((x * 1.5):astype("int8") + 1):astype("float16") end,
    "((x * 1.5).astype('i1') + 1).astype('f2')" },
  ["a chain and its reduction"] = { "subtract, power, sum",
    function(x, y) return ((x - y) ^ 2):sum() end, "((x - y) ** 2).sum()" },
  ["a chain, its search and the work on that"] = { "subtract, argmin, subtract",
    function(x, y) return (x - y):argmin { axis = 2 } - 1 end, "(x - y).argmin(axis=1)" },
  ["two reductions of one input"] = { "max, min, subtract",
    function(x) return x:max { axis = 2 } - x:min { axis = 2 } end, "np.ptp(x, axis=1)" },
  ["a softmax"] = { "max, subtract, exp, sum, divide", function(x)
    local e = (x - x:max(ROWS)):exp()
    return e / e:sum(ROWS)
  end, "(e := np.exp(x - x.max(1, keepdims=True))) / e.sum(1, keepdims=True)", { ulps = 16 } },
  ["a layer norm"] = { "mean, subtract, multiply, mean, add, sqrt, divide, multiply", function(x, y)
    local centred = x - x:mean(ROWS)
    return centred / ((centred * centred):mean(ROWS) + 1e-5):sqrt() * y[1]
  end, "(x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * y[0]",
    { ulps = 16 } },
  ["a short reduction inside a long one"] = { "subtract, power, sum, argmin", function(x, y)
    local points, centres = x:reshape { -1, 1, 4 }, y[1]:reshape { 16, 4 }
    return ((points - centres) ^ 2):sum({ axis = 3 }):argmin { axis = 2 }
  end, "((x.reshape(-1, 1, 4) - y[0].reshape(16, 4)) ** 2).sum(2).argmin(1) + 1" },
}

describe("one kernel computes", function()
  for name, case in pairs(EXPRESSIONS) do
    it(name .. ", small or large", function()
      local steps, fn, formula, tolerance = table.unpack(case)
      local x, y = input { 64, 64 }, input { 64, 64 }
      for _, large in ipairs { fusing.LARGE, 1 << 20 } do
        fusing.tune("wait", large)
        local result = queues({ "fused: " .. steps }, function() return fn(x, y) end)
        same(result, formula, { x = x, y = y }, tolerance)
      end
    end)
  end

  it("several results of the same inputs", function()
    local x, y = input(), input()
    local sum, difference = queues({ "fused: add, subtract" }, function() return x + y, x - y end)
    same(sum, "x + y", { x = x, y = y })
    same(difference, "x - y", { x = x, y = y })
  end)

  it("a chain with no memory for its temporaries", function()
    local x = input()
    assert.are.equal(x.nbytes, fusing.growth(function() return ((x * 2 + 1) * x - 3):abs() end))
  end)
end)

describe("a fused step", function()
  it("rounds to its own dtype", function()
    local x = cuda.full(fusing.SIZE, 2048, "float16")
    assert.are.equal(0, queues({ "fused: add, subtract" }, function() return x + 1 - x end):max())
    local bytes = cuda.full(fusing.SIZE, 200, "uint8")
    assert.are.equal((400 - 256) // 2, ((bytes + bytes) // 2):max())
  end)

  it("does not contract a product with the sum that takes it", function()
    for dtype, small in pairs { float32 = 2 ^ -13, float64 = 2 ^ -28 } do
      local x = cuda.full(fusing.SIZE, 1 + small, dtype)
      local rest = queues({ "fused: multiply, subtract" }, function() return x * x - 1 end)
      assert.are.equal(2 * small, rest[1])
    end
  end)

  it("raises a wrong argument's error at once, on its own line", function()
    local x, line = input(), nil
    for _, wrong in ipairs { input(3), 1e300, "two" } do
      local message = support.raises(function()
        local doubled = x * 2
        line = this_line() + 1
        local sum = doubled + wrong
        return sum:sum()
      end)
      assert.are.equal(line, tonumber(message:match(":(%d+):")))
    end
  end)

  it("is named by its line when it fails on the device", function()
    local x, line = cuda.array({ 2, 3 }, "int32"), nil
    local _, message = pcall(function()
      local exponents = x - 3
      line = this_line() + 1
      local powers = (x + 1) ^ exponents
      local later = powers * 2
      return later:sum()
    end)
    assert.matches("cannot be raised to the power %-1.*kernels_spec.lua:" .. line, message)
  end)
end)

describe("a value that went through a fused kernel", function()
  it("is computed when it is asked for, once", function()
    local x = input()
    local halved = fusing.passed_through(x / 2)
    queues({ "divide", "download", "download" }, function() return halved[1], halved[2] end)
    same(halved, "x / 2", { x = x })
  end)

  it("is stored by that kernel the next time, and no longer when the need has passed", function()
    local x = input()
    local function round(is_read)
      local kept = x:floor() * 3
      local total = (kept - 1):sum()
      return is_read and kept[1] or total
    end
    local FUSED = "fused: floor, multiply, subtract, sum"
    queues({ "download", "fused: floor, multiply", FUSED }, function() round(true) end)
    for _ = 1, 40 do
      assert.are.equal(3 * x[1], queues({ "download", FUSED }, function() return round(true) end))
    end
    for _ = 1, 40 do round(false) end
    assert.is_true(fusing.growth(round) < x.nbytes)
  end)
end)

describe("a value that two kernels need", function()
  local function costly(x) return x:sin():exp():cos():tanh():atan() end

  local function count_of(step, fn)
    return select(2, table.concat(fusing.work(fn), " "):gsub(step, ""))
  end

  it("is computed once if it is costly", function()
    local x = input { 64, 64 }
    assert.are.equal(1, count_of("tanh", function()
      local shared = costly(x)
      return shared:sum { axis = 1 }, shared:max { axis = 2 }
    end))
  end)

  it("is so from a loop's second round, where a wait comes between the two", function()
    local x = input()
    local function round()
      local shared = costly(x)
      return (shared + 1):sum(), (shared * 2):max(), (shared - 3):min()
    end
    assert.are.equal(2, count_of("tanh", round))
    for _ = 1, 40 do assert.are.equal(1, count_of("tanh", round)) end
  end)

  it("is so too where the second is a write", function()
    local x, last = input(), cuda.zeros(1, "float32")
    local function round()
      local total = (x * x):sum { keepdims = true }
      x:copy_from(x * (last / total))
      last:copy_from(total)
    end
    round()
    for _ = 1, 40 do assert.are.equal(1, count_of("sum", round)) end
  end)

  it("is computed by both, and takes no memory, if it is cheap", function()
    local x = input { 64, 64 }
    local function both()
      local shared = x + 1
      return shared:sum { axis = 1 }, shared:max { axis = 2 }
    end
    queues({ "fused: add, max", "fused: add, sum" }, both)
    assert.is_true(fusing.growth(both) < x.nbytes / 2)
  end)

  it("gets a kernel of its own if it is costly, and broadcast far", function()
    local row, column = input(512), input { 1024, 1 }
    queues({ "fused: add, power", "multiply" }, function() return (row + 1) ^ 1.3 * column end)
  end)
end)

describe("a profile", function()
  it("gives a fused kernel the line of its last step, wherever it is queued", function()
    local x, line = input(), nil
    local profile = cuda.profile(function()
      local doubled = x * 2
      line = this_line() + 1
      local result = doubled:tanh()
      cuda.synchronize()
      return result
    end)
    local row = profile.operations[1]
    assert.are.same({ "kernel", "fused: multiply, tanh", line }, { row.kind, row.name, row.line })
    assert.matches("kernels_spec.lua$", row.source)
    assert.matches(line .. " +fused: multiply, tanh", tostring(profile))
  end)

  it("cuts a long list of steps short", function()
    local x = input(8)
    local names = fusing.work(function()
      for _ = 1, 36 do x = x * 1 end
    end)
    assert.are.equal(1, #names)
    assert.matches("^fused: multiply, multiply, .*, %.%.%.$", names[1])
  end)
end)
