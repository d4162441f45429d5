-- Every elementwise operation beside NumPy, over the dtypes and their edge values.

local cuda = require "cuda"
local numpy = require "spec.numpy"
local support = require "spec.support"
local sweep = require "spec.array.sweep"

local COUNT = 600
local DTYPES = support.dtypes
local SCALARS = { 3, -2, 300, 2.5, 0.5, true }
local OPERANDS = table.move(SCALARS, 1, #SCALARS, #DTYPES + 1, { table.unpack(DTYPES) })

-- Both libraries' transcendental functions are a few units from the truth. Neither says which of
-- two zeros is the smaller.
local NEAR, ANY_ZERO = { ulps = 6 }, { ulps = 0 }

local UNARY = {
  { "-a", "negative" }, { "~a", "invert" }, { "a:abs()", "abs" },
  { "a:sign()", "sign", ANY_ZERO }, { "a:sqrt()", "sqrt" }, { "a:round()", "round" },
  { "a:square()", "square" }, { "a:signbit()", "signbit" },
}
for name in ("floor ceil trunc isnan isinf isfinite"):gmatch("%w+") do
  table.insert(UNARY, { ("a:%s()"):format(name), name })
end
for name in ("exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh "
  .. "acosh atanh"):gmatch("%w+") do
  table.insert(UNARY, { ("a:%s()"):format(name), name, NEAR })
end

local BINARY = {
  { "a + b", "add" }, { "a - b", "subtract" }, { "a * b", "multiply" }, { "a / b", "divide" },
  { "a // b", "floor_divide" }, { "a % b", "remainder" }, { "a ^ b", "power", NEAR },
  { "a & b", "bitwise_and" }, { "a | b", "bitwise_or" }, { "a ~ b", "bitwise_xor" },
  { "a << b", "left_shift" }, { "a >> b", "right_shift" },
  { "a:eq(b)", "equal" }, { "a:ne(b)", "not_equal" }, { "a:lt(b)", "less" },
  { "a:le(b)", "less_equal" }, { "a:gt(b)", "greater" }, { "a:ge(b)", "greater_equal" },
  { "cuda.minimum(a, b)", "minimum", ANY_ZERO }, { "cuda.maximum(a, b)", "maximum", ANY_ZERO },
  { "cuda.atan2(a, b)", "atan2", NEAR }, { "cuda.hypot(a, b)", "hypot", NEAR },
  { "cuda.copysign(a, b)", "copysign" }, { "cuda.nextafter(a, b)", "nextafter", ANY_ZERO },
  { "cuda.logaddexp(a, b)", "logaddexp", { ulps = 6, scale = 1 } },
}

-- A dtype's name stands for a buffer of it.
local function operand(item, count)
  if type(item) ~= "string" then return item end
  return count == 0 and cuda.empty(0, item) or numpy.sample(item, count)
end

-- Either both libraries refuse, or they agree.
local function compare(ours, theirs, variables, tolerance)
  local environment = setmetatable({ cuda = cuda }, { __index = variables })
  local works, result = pcall(function()
    local value = assert(load("return " .. ours, "=" .. ours, "t", environment))()
    cuda.synchronize()
    return value
  end)
  if works then return numpy.assert_same(result, theirs, variables, tolerance) end
  local _, exception = numpy.try(theirs, variables)
  assert.matches("^[%w_]*[TVO][%w_]*Error", exception or ("NumPy does not refuse: " .. result))
  assert.is_truthy(result:find("is not defined for") or result:find("does not fit")
    or result:find("cannot be raised"), result)
end

-- Where a negative Lua integer is a bit pattern to uint64, and that an operator refuses a Lua
-- boolean, each has a spec of its own.
local function can_meet(a, b, ours)
  local takes_bits = ours:find("^a [-+*&|~] b") or ours:find("^a:eq") or ours:find("^a:ne")
  return (type(a) == "string" or type(b) == "string" and not ours:find("^a:"))
    and not (takes_bits and (a == "uint64" and b == -2 or a == -2 and b == "uint64"))
    and not (ours:find("^a ") and (a == true or b == true))
end

local function check_binary(operation, a, b, count)
  local ours, name, tolerance = table.unpack(operation)
  if not can_meet(a, b, ours) then return end
  local variables = { a = operand(a, count), b = operand(b, count) }
  if name == "power" and type(b) == "string" and b:find("^int") then
    variables.b = numpy.eval("np.maximum(b, 0)", variables)
  end
  -- For a root, np.power leaves it to the processor what becomes of -0 and -inf.
  local theirs = name == "power" and b == 0.5 and "a ** b" or ("np.%s(a, b)"):format(name)
  if theirs == "a ** b" and not a:find("float") then theirs = "np.power(a, b)" end
  compare(ours, theirs, variables, tolerance)
end

describe("beside NumPy,", function()
  for _, operation in ipairs(UNARY) do
    local ours, name, tolerance = table.unpack(operation)
    it(ours .. " gives its dtypes and values", function()
      local function check(dtype, count)
        compare(ours, ("np.%s(a)"):format(name), { a = operand(dtype, count or COUNT) }, tolerance)
      end
      for _, dtype in ipairs(DTYPES) do check(dtype, 0) end
      local always = tolerance == NEAR and { { "float32" } } or { { "float32" }, { "int8" } }
      sweep.run(ours, always, 2, sweep.product(DTYPES), check)
    end)
  end

  for _, operation in ipairs(BINARY) do
    it(operation[1] .. " gives its dtypes and values", function()
      local all = sweep.product(OPERANDS, OPERANDS)
      sweep.run(operation[1], {}, 60, all, function(a, b) check_binary(operation, a, b, 0) end)
      local always = {
        { "bool", "bool" }, { "int8", "int8" }, { "uint16", "uint16" }, { "int64", "uint64" },
        { "int64", "int64" }, { "float16", "float16" }, { "float32", "float32" }, { "int32", 3 },
      }
      sweep.run(operation[1], always, 4, all, function(a, b)
        check_binary(operation, a, b, COUNT)
      end)
    end)
  end

  it("every pair of dtypes and Lua values promotes alike", function()
    for _, pair in ipairs(sweep.product(OPERANDS, OPERANDS)) do
      check_binary(BINARY[1], pair[1], pair[2], 0)
    end
  end)

  it("a float to a scalar power is squared, inverted or rooted exactly", function()
    math.randomseed(1)
    local a = numpy.sample("float32", COUNT)
    for _, b in ipairs { 2, -1, 0.5 } do numpy.assert_same(a ^ b, "a ** b", { a = a, b = b }) end
  end)

  it("linspace keeps its spacing where the step underflows", function()
    numpy.assert_same(cuda.linspace(0, 1.5e-323, 9), "np.linspace(0, 1.5e-323, 9)", {})
  end)

  it("hypot of the greatest float is finite", function()
    local a = cuda.array { 0x1.fffffffffffffp1023 }
    numpy.assert_same(cuda.hypot(a, 3), "np.hypot(a, 3)", { a = a })
  end)

  it("astype converts between all dtypes", function()
    local always = { { "float64", "float16" }, { "int64", "bfloat16" }, { "uint64", "float32" } }
    sweep.run("astype", always, 25, sweep.product(DTYPES, DTYPES), function(from, to)
      local a = numpy.sample(from, COUNT)
      if from:find("float") and to:find("int") then -- out of range, NumPy's result is undefined
        a = numpy.sample(from, COUNT, "finite") * 20
        if to:find("^u") then a = a:abs() end
      end
      local theirs = to == "bfloat16" and "a.astype(np.longdouble)" or "a.astype(to)"
      assert.are.equal(to, a:astype(to).dtype)
      numpy.assert_same(a:astype(to), theirs, { a = a, to = to })
    end)
  end)

  it("where chooses by a condition of any dtype", function()
    local values = { 3, 2.5, true, table.unpack(DTYPES) }
    local all = sweep.product({ "bool", "float32", "int64" }, values, values)
    sweep.run("where", { { "bool", "float32", 0 }, { "bool", 1, 2.5 } }, 10, all, function(c, a, b)
      compare("cuda.where(c, a, b)", "np.where(c, a, b)",
        { c = operand(c, COUNT), a = operand(a, COUNT), b = operand(b, COUNT) })
    end)
  end)

  it("clip bounds by buffers and numbers", function()
    local all = sweep.product(DTYPES, { 1, 0.5, "int8", "float32" }, { 3, "uint8" })
    sweep.run("clip", { { "float32", -1, 1 } }, 6, all, function(a, b, c)
      compare("a:clip(b, c)", "np.clip(a, b, c)",
        { a = operand(a, COUNT), b = operand(b, COUNT), c = operand(c, COUNT) }, ANY_ZERO)
    end)
  end)

  it("clip takes an integer bound that lies beyond the dtype, on its own side only", function()
    math.randomseed(1)
    local wide = cuda.array({ 1000 }, "int16")
    for _, dtype in ipairs { "uint8", "int32" } do
      local a = numpy.sample(dtype, COUNT)
      for _, bounds in ipairs {
        { 0, 300 }, { -5, 3 }, { math.mininteger, math.maxinteger }, { a // 2, 1 << 40 },
        { 280.5, 300 }, { 1 << 40, 1 << 41 }, { -1 << 41, -1 << 40 },
      } do
        compare("a:clip(b, c)", "np.clip(a, b, c)", { a = a, b = bounds[1], c = bounds[2] })
      end
      assert.is_true(a:clip(wide, 1 << 40):ge(1000):all())
    end
  end)

  it("clip leaves a zero between the bounds its sign", function()
    local a = cuda.array({ -0.0, 0.0, -1, 1 }, "float32")
    for _, bounds in ipairs { { 0, 1 }, { -1, 0 }, { -0.0, 1 }, { -1, -0.0 }, { 0 / 0, 1 } } do
      compare("a:clip(b, c)", "np.clip(a, b, c)", { a = a, b = bounds[1], c = bounds[2] })
    end
  end)

  it("an integer beyond the dtype can be compared, but is no minimum or maximum", function()
    local a = cuda.array({ 0, 44, 255 }, "uint8")
    for _, b in ipairs { 300, -1, math.mininteger } do
      compare("a:eq(b)", "a == b", { a = a, b = b })
      compare("a:lt(b)", "a < b", { a = a, b = b })
      compare("cuda.minimum(a, b)", "np.minimum(a, b)", { a = a, b = b })
      compare("cuda.maximum(a, b)", "np.maximum(a, b)", { a = a, b = b })
    end
  end)
end)

describe("beside NumPy, a negative integer is a quantity to uint64", function()
  local a = cuda.array({ 0, 40, 1 << 63, -1 }, "uint64")

  for _, operation in ipairs(BINARY) do
    it("in " .. operation[1] .. ", unless it is a bit pattern", function()
      check_binary(operation, "uint64", -2, COUNT)
      check_binary(operation, -2, "uint64", COUNT)
    end)
  end

  it("in clip", function()
    numpy.assert_same(a:clip(-5, 50), "np.clip(a, -5, 50)", { a = a })
    support.raises(function() a:clip(-5, -1) end, "-1 does not fit uint64")
  end)
end)

describe("assign", function()
  it("converts the upper half of uint64 as astype does", function()
    local a = cuda.array({ 1 << 63, -1, 7 }, "uint64")
    for _, dtype in ipairs { "float64", "float32" } do
      numpy.assert_same(cuda.zeros(3, dtype):assign(a), "a.astype(d)", { a = a, d = dtype })
    end
    local floats = cuda.array { 2 ^ 63, 2 ^ 64 - 2048 }
    assert.are.same({ 1 << 63, -2048 }, cuda.zeros(2, "uint64"):assign(floats):totable())
  end)

  it("refuses a value that would change its sign", function()
    for _, case in ipairs {
      { -3, "int32", "uint64", "value -3 does" }, { -3, "int64", "uint64", "value -3 does" },
      { -3, "float32", "uint64", "value -3.0 does" }, { 1 << 63, "uint64", "int64", "e+18 does" },
      { -1, "uint64", "int8", "e+19 does" }, { 2 ^ 63, "float64", "int64", "e+18 does" },
    } do
      local value, from, to, complaint = table.unpack(case)
      local _, message = pcall(function()
        return cuda.zeros(1, to):assign(cuda.full(1, value, from))[1]
      end)
      assert.matches(complaint .. " not fit in " .. to, message, 1, true)
    end
  end)
end)

describe("unlike NumPy,", function()
  it("a Lua boolean is no condition, nor an operator's operand", function()
    local x, mask = cuda.array { 0, 2 }, cuda.array { true, false }
    support.raises(function() return cuda.where(x == 0, -1, x) end, ":eq")
    support.raises(function() return cuda.where(not mask, -1, x) end, "~")
    support.raises(function() return x * (x ~= 2) end, ":ne")
    support.raises(function() return (x == 0) | mask end, ":eq")
    assert.are.same({ true, false }, cuda.where(x:eq(0), true, false):totable())
    assert.are.same({ false, true }, mask:eq(false):totable())
  end)

  it("a finite number that would become infinite is refused wherever it meets a dtype", function()
    for dtype, number in pairs { float16 = 65520, bfloat16 = 3.4e38, float32 = -8e44 } do
      local x = cuda.ones(2, dtype)
      for _, use in ipairs {
        function() return number / x end, function() return cuda.where(x, x, number) end,
        function() return cuda.maximum(x, number) end, function() return x:fill(number) end,
        function() x[1] = number end, function() return cuda.array({ 1, number }, dtype) end,
        function() return cuda.full(1, number, dtype) end, function() return x:assign(number) end,
        function() return cuda.linspace(0, number, 2, dtype) end,
        function() return cuda.mapreduce(function(v) return cuda[dtype](v) end,
          { "max", init = 8e44 }, x) end,
      } do
        support.raises(use, "does not fit")
      end
    end
    assert.are.same({ 65504, 1 / 0 }, cuda.array({ 65519, 1 / 0 }, "float16"):totable())
  end)

  it("such a number is compared as it is, and is no bound", function()
    local x = cuda.array({ -1 / 0, 1, 1 / 0 }, "float16")
    assert.are.same({ false, false, true }, x:gt(1e9):totable())
    assert.are.same({ false, false, false }, x:eq(1e300):totable())
    assert.are.same({ true, false, false }, x:le(-70000):totable())
    assert.are.same({ 0, 1, 1 / 0 }, x:clip(0, 1e9):totable())
  end)

  it("where refuses an integer that it would have to wrap", function()
    local a = cuda.ones(2, "uint8")
    support.raises(function() cuda.where(a, a, 300) end, "300 does not fit uint8")
  end)

  it("the dtype of a power never depends on the exponent's value", function()
    local a = cuda.array { true, false }
    for b = 1, 3 do numpy.assert_same(a ^ b, "np.power(a, b)", { a = a, b = b }) end
  end)
end)

describe("where NumPy has no say,", function()
  it("bfloat16 meets each dtype in the smallest float that holds both", function()
    for other, expected in pairs {
      bool = "bfloat16", int8 = "bfloat16", uint8 = "bfloat16", bfloat16 = "bfloat16",
      int16 = "float32", uint16 = "float32", float16 = "float32", float32 = "float32",
      int32 = "float64", uint64 = "float64", float64 = "float64",
      [2] = "bfloat16", [2.5] = "bfloat16",
    } do
      assert.are.equal(expected, (cuda.empty(0, "bfloat16") + operand(other, 0)).dtype)
      assert.are.equal(expected, (operand(other, 0) * cuda.empty(0, "bfloat16")).dtype)
    end
  end)

  it("a Lua integer is a bit pattern to uint64, as its elements are to Lua", function()
    local x = cuda.array({ 1, 0xffffffffffffffff }, "uint64")
    assert.are.same({ 0, 0xff00000000000000 }, (x & 0xff00000000000000):totable())
    assert.are.same({ false, true }, x:eq(x[2]):totable())
    assert.are.same({ -3, 3 }, (x * -3):totable())
  end)

  it("any byte but zero is true", function()
    local x = cuda.from_bytes("\0\1\2\255", "bool")
    assert.are.equal("\1\0\0\0", (~x):bytes())
    assert.are.equal(3, x:sum())
  end)

  it("a float that fits no integer converts to zero or wraps", function()
    local x = cuda.array({ 0 / 0, 1 / 0, 300.7, -1.5 }, "float32")
    assert.are.same({ 0, 0, 44, 255 }, x:astype("uint8"):totable())
  end)
end)
