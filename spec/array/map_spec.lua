local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

describe("cuda.map", function()
  it("gives each element what the function gives in Lua", function()
    local function collatz(n, limit)
      local steps = 0
      while n ~= 1 and steps < limit do n, steps = n % 2 == 0 and n // 2 or 3 * n + 1, steps + 1 end
      return steps
    end
    local steps = cuda.map(collatz, cuda.range(1, 200, 1, "uint8"), 100)
    assert.are.equal("int64", steps.dtype)
    for n, count in ipairs(steps:totable()) do assert.are.equal(collatz(n, 100), count) end
  end)

  it("keeps float32, widens the rest as Lua does, and follows a conversion", function()
    local function dtype_of(fn, dtype) return cuda.map(fn, cuda.empty(0, dtype)).dtype end
    local function halve(x) return x * 0.5 end
    assert.are.equal("float32", dtype_of(halve, "float32"))
    assert.are.equal("float32", dtype_of(halve, "float16"))
    assert.are.equal("float64", dtype_of(halve, "int8"))
    assert.are.equal("bool", dtype_of(function(x) return x > 0 end, "int8"))
    assert.are.equal("uint8", dtype_of(function(x) return cuda.uint8(x) end, "float64"))
  end)

  it("takes library functions as they are", function()
    local x = cuda.array({ 4, 300.5 }, "float64")
    assert.are.same({ 2, math.sqrt(300.5) }, cuda.map(math.sqrt, x):totable())
    assert.are.same({ 4, 44 }, cuda.map(cuda.uint8, x):totable())
    assert.are.same({ 4, 300 }, cuda.map(cuda.int16, x):totable())
  end)

  it("gives a buffer for each result", function()
    local n = cuda.range(1, 40003, 1, "int32")
    local quotients, is_odd = cuda.map(function(x) return x // 2, x % 2 == 1 end, n)
    assert.are.same({ 0, 20001 }, { quotients[1], quotients[40003] })
    assert.are.same({ true, false }, { is_odd[1], is_odd[2] })
    assert.are.equal(20002, is_odd:sum())
  end)

  it("gives a buffer with no dimensions when no argument has any", function()
    assert.are.equal(3.5, cuda.map(function(a, b) return a + b end, 1, 2.5):totable())
  end)

  it("reads upvalues at each call, and follows a change of their types", function()
    local x = cuda.array { 1, 2 }
    local function scaled(k) return cuda.map(function(v) return k * v end, x):totable() end
    assert.are.same({ { 2, 4 }, { 3, 6 }, { 0.5, 1 }, { 4, 8 } },
      { scaled(2), scaled(3), scaled(0.5), scaled(4) })
  end)

  it("translates nothing for a call like an earlier one", function()
    local compiler, x = cuda._require("cuda.compiler"), cuda.array { 1, 2 }
    local function work(k)
      return (x + k):sum() + cuda.mapreduce(function(v) return k * v end, "sum", x)
    end
    assert.are.equal(8, work(1))
    local translate = spy.on(compiler, "translate")
    finally(function() translate:revert() end)
    assert.are.equal(13, work(2))
    assert.spy(translate).was_not_called()
  end)

  it("can gather from a captured buffer, and raises for a bad index", function()
    local squares = cuda.array { 1, 4, 9 }
    local function look_up(i) return squares[i] end
    assert.are.same({ 9, 1 }, cuda.map(look_up, cuda.array { 3, 1 }):totable())
    raises(function() cuda.map(look_up, cuda.array { 4 }):totable() end, "index 4 is out of range")
    assert.are.same({ 4 }, cuda.map(look_up, cuda.array { 2 }):totable())
  end)

  it("takes 30 arguments, and refuses more", function()
    local arguments = {}
    for i = 1, 31 do arguments[i] = cuda.array { i } end
    local largest = cuda.map(math.max, table.unpack(arguments, 1, 30))
    assert.are.same({ 30 }, largest:totable())
    raises(function() cuda.map(math.max, table.unpack(arguments)) end, "at most 30 arguments")
  end)

  it("refuses what it cannot run, and says why", function()
    local x, closed = cuda.zeros(3), cuda.zeros(3)
    closed:close()
    local function same(v) return v end
    raises(function() cuda.map(x, same) end, "bad argument #1 to 'map'")
    raises(function() cuda.map(same, "1") end, "bad argument #2 to 'map'")
    raises(function() cuda.map(same, { 1 }) end, "use cuda.array")
    raises(function() cuda.map(same, closed) end, "closed buffer")
    raises(function() cuda.map(function() end, x) end, "must return a number")
    raises(function() cuda.map(function() return "text" end, x) end, "must return numbers")
    raises(function() cuda.map(function() return cuda.global_index() end, x) end, "use cuda.kernel")
    raises(function() cuda.map(os.time, x) end)
    raises(function() cuda.map(same, cuda.zeros { 2, 1 }, x, cuda.zeros { 4, 3 }) end,
      "shapes {2, 1} and {4, 3} do not broadcast")
  end)
end)

describe("an operator", function()
  it("refuses bad operands at the script's line", function()
    local bytes = cuda.zeros(3, "uint8")
    raises(function() return bytes + 300 end, "300 does not fit uint8")
    raises(function() return bytes + nil end, "got nil")
    raises(function() return bytes + cuda.zeros(4) end, "shapes {3} and {4} do not broadcast")
    raises(function() return bytes & 1.5 end, "'&' is not defined for uint8 and number")
    raises(function() return bytes < 1 end, "use :lt")
    raises(function() return bytes:log(2) end, "bad argument #1 to 'log'")
    raises(function() return bytes:lt() end, "bad argument #1 to 'lt'")
    raises(function() return bytes:astype("float") end, "float")
  end)

  it("raises for a negative power of an integer, with the line that asked for it", function()
    local ok, message = pcall(function() return (cuda.array { 2 } ^ -1):totable() end)
    assert.is_false(ok)
    assert.matches("cannot be raised to the power %-1.*map_spec%.lua:%d+", message)
  end)

  it("is ordered against work on other streams", function()
    local x, stream = cuda.zeros(1000, "float32"), cuda.stream()
    local y
    do
      local _ <close> = cuda.use(stream)
      y = x + 1
    end
    x:fill(5)
    assert.are.equal(6000, (x + y):sum())
  end)

  it("reads and writes pinned and managed memory", function()
    local pinned = cuda.array({ 1, 2 }, "int64", { memory = "pinned" })
    local sum = pinned + cuda.array({ 10, 20 }, "int64", { memory = "managed" })
    assert.are.equal("device", sum.memory)
    assert.are.same({ -11, -22 }, pinned:assign(function(v) return -v end, sum):totable())
  end)

  support.it_on_cpu("works where its operands are, and refuses two devices", function()
    local output = support.run_well([[
      local far = cuda.array({ 1, 2 }, "int64", { device = cuda.device(1) })
      print((far + 1).device.ordinal, (far + 1):sum(), cuda.concat({ far, cuda.array { 3 } }):sum())
      print(pcall(function() return cuda.array { 1, 2 } + far end))
    ]], { LUACUDA_CPU_DEVICES = "2" })
    assert.matches("^1\t5\t6\nfalse\t.*device 1", output)
  end)

  it("raises rather than use an operand that a finalizer closes meanwhile", function()
    local x = cuda.array { 1, 2 }
    local works, message = pcall(function()
      setmetatable({}, { __gc = function() x:close() end })
      while true do assert.are.same({ 2, 4 }, (x + x):totable()) end
    end)
    assert.is_false(works)
    assert.matches("closed buffer", message)
  end)
end)

describe("assign", function()
  it("takes a number, a buffer to broadcast or convert, or a function of nothing", function()
    local m = cuda.zeros({ 2, 2 }, "float32")
    assert.are.equal(m, m:assign(7))
    assert.are.same({ { 7, 7 }, { 7, 7 } }, m:totable())
    assert.are.same({ { 1, 2 }, { 1, 2 } }, m:assign(cuda.array { 1, 2 }):totable())
    assert.are.same({ { 1, 1 }, { 2, 2 } }, m:assign(m:transpose()):totable())
    assert.are.same({ { 3, 3 }, { 3, 3 } }, m:assign(function() return 3 end):totable())
  end)

  it("is right when the function reads the target as an upvalue", function()
    local x, positions = cuda.range(1, 5000), cuda.range(1, 5000)
    x:assign(function(i) return x[#x + 1 - i] end, positions)
    assert.are.same(cuda.range(5000, 1, -1):totable(), x:totable())
  end)

  it("raises for a value that does not fit, as a kernel's store does", function()
    local bytes = cuda.array({ 1, 200 }, "uint8")
    raises(function() bytes:assign(function(v) return 2 * v end, bytes):totable() end,
      "400 does not fit")
    raises(function() bytes:assign(300) end, "300 does not fit uint8")
    assert.error_matches(function() bytes:assign(cuda.array { 1.5, 2 }):totable() end,
      "1%.5 does not fit")
    assert.are.same({ 3, 4 }, bytes:assign(cuda.array { 3.0, 4.0 }):totable())
  end)

  it("refuses a source that is larger than the target, or of another kind", function()
    local x = cuda.array { 1, 2 }
    raises(function() x:assign(cuda.zeros { 3, 2 }) end, "shape {3, 2} does not broadcast", "{2}")
    raises(function() x:assign(x:gt(1)) end, 'convert it with :astype("int64")')
    raises(function() x:assign(function(v) return v > 1 end, x) end, "cannot store a boolean")
    raises(function() x:assign("1") end, "bad argument #1 to 'assign'")
    raises(function() x:assign(x, 1) end, "function expected")
    assert.are.same({ 1, 2 }, x:totable())
  end)
end)

describe("cuda.mapreduce", function()
  local function same(v) return v end
  local function product(a, b) return a * b end

  it("reduces a function of broadcast arguments", function()
    local m = cuda.array({ { 1, 2, 3 }, { 4, 5, 6 } }, "float32")
    local v = cuda.array({ 1, 0, -1 }, "float32")
    assert.are.equal(-4, cuda.mapreduce(product, "sum", m, v))
    assert.are.same({ -2, -2 }, cuda.mapreduce(product, { "sum", axis = 2 }, m, v):totable())
    local position = cuda.mapreduce(product, { "argmin", keepdims = true }, m, v)
    assert.are.same({ { 6 } }, position:totable())
    assert.are.equal(6, cuda.mapreduce(product, "max", 2, 3))
  end)

  it("reduces an outer product that is never stored", function()
    local n = cuda.range(1, 400)
    assert.are.equal((400 * 401 // 2) ^ 2, cuda.mapreduce(product, "sum", n:reshape { 400, 1 }, n))
  end)

  it("combines with a function, which may loop and capture", function()
    local function gcd(a, b)
      while b ~= 0 do a, b = b, a % b end
      return a
    end
    assert.are.equal(21, cuda.mapreduce(product, gcd, cuda.range(6, 120000, 3), 7))
    for _, modulus in ipairs { 1000003, 999983 } do
      local expected = 1
      for n = 1, 50000 do expected = expected * n % modulus end
      local function multiply(a, b) return a * b % modulus end
      assert.are.equal(expected, cuda.mapreduce(same, multiply, cuda.range(1, 50000)))
    end
  end)

  it("widens the total to what the function returns", function()
    local bytes = cuda.full(3, 200, "uint8")
    assert.are.equal(600, cuda.mapreduce(cuda.uint8, function(a, b) return a + b end, bytes))
  end)

  it("uses `init` exactly once for each result, and for no elements", function()
    local function add(a, b) return a + b end
    assert.are.equal(100010, cuda.mapreduce(same, { add, init = 10 }, cuda.ones(100000, "int64")))
    assert.are.equal(10, cuda.mapreduce(same, { add, init = 10 }, cuda.ones(0, "int64")))
    local m = cuda.array { { 1, 9 }, { 2, 3 } }
    assert.are.same({ 9, 5 }, cuda.mapreduce(same, { "max", axis = 2, init = 5 }, m):totable())
  end)

  it("raises a failed check with its value", function()
    local x = cuda.array { 1, 0 }
    raises(function() cuda.mapreduce(function(v) return 6 // v end, "sum", x) end, "divide by zero")
  end)

  it("refuses a bad operation", function()
    local x = cuda.array { 1, 2 }
    raises(function() cuda.mapreduce(same, "summ", x) end, "unknown reduction 'summ'", "'sum'")
    raises(function() cuda.mapreduce(same, x) end, "bad argument #2 to 'mapreduce'")
    raises(function() cuda.mapreduce(same, { "sum", 0 }, x) end, "options go by name")
    raises(function() cuda.mapreduce(same, { "sum", init = 0.5 }, x) end, "bad option 'init'")
    raises(function() cuda.mapreduce(same, { "mean", init = 0 }, x) end, "'mean' takes no 'init'")
    raises(function() cuda.mapreduce(same, product, cuda.zeros(0)) end, "give an 'init'")
    raises(function() cuda.mapreduce(same, function(a, b) return a < b end, x) end,
      "must return one value")
    raises(function() cuda.mapreduce(function(v) return v, v end, "sum", x) end,
      "one value to reduce")
  end)
end)

describe("array math in a graph", function()
  it("replays operators, overlapping assignments and reductions of several passes", function()
    local x, total = cuda.zeros(100000, "float32"), cuda.zeros(1, "float32")
    local graph <close> = cuda.graph(function()
      x:slice(2):assign(function(v) return v + 1 end, x:slice(1, -2))
      local doubled = x * 2
      doubled:sum { out = total }
    end)
    collectgarbage()
    assert.are.equal(0, total[1])
    graph:launch()
    assert.are.equal(2 * 99999, total[1])
    graph:launch()
    assert.are.equal(2 * (1 + 2 * 99998), total[1])
  end)

  it("refuses to read a reduction on the host, and says what to use", function()
    local x = cuda.ones(3)
    raises(function() cuda.graph(function() return x:sum() end) end, "'keepdims' or 'out'")
    assert.are.equal(3, x:sum())
  end)
end)
