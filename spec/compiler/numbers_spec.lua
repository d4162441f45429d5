-- Where Lua's numbers meet narrower floats, and integers meet floats.

local cuda = require "cuda"
local support = require "spec.compiler.support"

local ONE, results = support.ONE_THREAD, support.results

local function single(value) return (string.unpack("f", string.pack("f", value))) end

local function kernel_of(parameters, body)
  return support.load(([[
    local function add(a, b) return a + b end
    local function sum(x, s) for i = 1, #x do s = add(s, x[i]) end return s end
    local function either(c, a, b) if c then return a end return b end
    return function(%s) %s end]]):format(parameters, body))
end

describe("a total that starts as a Lua number", function()
  local values, x = {}, nil
  for index = 1, 600 do values[index] = single(1 + index / 7000) end
  setup(function() x = cuda.array(values, "float32") end)

  for _, body in ipairs {
    "local s = 0.0 for i = 1, #x do s = s + x[i] end out[1] = s",
    "local s = 0 for i = 1, #x do s = s - x[i] end out[1] = math.abs(s) / #x",
    "local s = n for i = 1, #x do s = x[i] + s end out[1] = s",
    "local p = 1 for i = 1, #x do p = p * x[i] end out[1] = p",
    "out[1] = math.sqrt(sum(x, 0))",
    "local s = 0 for _ = 1, 3 do s = s + sum(x, 0.0) end out[1] = s",
    "local s = 0 for _ = 1, 3 do for i = 1, #x do s = s + x[i] end end out[1] = s",
    "local s, i = 0, 1 while i <= #x do if i > 3 then s = s + x[i] end i = i + 1 end out[1] = s",
    "local s = 0 for i = 1, #x do s = s + (i % 3 > 0 and x[i] or 1) end out[1] = s",
    "local s for i = 1, #x do s = (s or 0) + x[i] end out[1] = s or 0",
    "local s = 0 for i = 1, #x do s = cuda.float32(s + x[i]) end out[1] = s",
    "local s = x[1] for i = 1, #x do s = math.abs(either(i > 1, s, 0)) end out[1] = s",
    "local s = 0 s = s + x[1] s = s + x[2] s = s + x[3] out[1] = s",
  } do
    it("is added as Lua adds it when it ends in float64: " .. body, function()
      local fn, expected = kernel_of("out, x, n", body), {}
      fn(expected, values, 1 << 40 | 1)
      assert.are.same(expected, results("float64", 1, fn, x, 1 << 40 | 1))
    end)
  end

  it("is added in float64 on its way to an atomic, a shuffle or a map's result", function()
    local expected = 0
    for _, value in ipairs(values) do expected = expected + value end
    local total = kernel_of("x", "return sum(x, 0)")
    assert.are.same({ expected, expected }, results("float64", 2, function(out)
      cuda.atomic_add(out, 1, total(x))
      out[2] = cuda.shuffle(total(x), 1)
    end))
    assert.are.equal(expected, cuda.map(function(v) return v * total(x) end, cuda.ones(1))[1])
    local out = cuda.zeros(1):assign(function(_) return total(x) end, x:slice(1, 1))
    assert.are.equal(expected, out[1])
  end)

  it("stays in float32 when it ends in float32, or starts as one", function()
    local expected, narrow = 0, cuda.zeros(1, "float32")
    for _, value in ipairs(values) do expected = single(expected + value) end
    local total = kernel_of("x, s", "return sum(x, s)")
    assert.are.same({ expected }, results("float64", 1, function(out)
      narrow[1], out[1] = total(x, 0), total(x, cuda.float32(0))
    end))
    assert.are.equal(expected, narrow[1])
  end)

  it("costs nothing for having been an integer", function()
    local code = cuda.kernel(function(v)
      local s, z = 0, 0
      for i = 1, #v do s, z = s + math.max(v[i], 0), z * z - s end
      v[1] = s < z and s or 1
    end):source(x):match("operator%(%).*")
    for _, cost in ipairs { "double", "long long", "failed" } do assert.not_matches(cost, code) end
  end)
end)

describe("a finite Lua number that a float32 cannot hold", function()
  local r
  setup(function() r = cuda.array({ 1.5e11, math.huge, -math.huge, 0x1.fffffep127 }, "float32") end)

  it("meets one in float64, as a constant, an upvalue, a field or an argument", function()
    local mass, sun = 2.0, { mass = 2.0 }
    local function pull(out, given)
      out[1], out[2], out[3], out[4] = 8e44 / r[1], mass / r[1], sun.mass / r[1], given / r[1]
    end
    local large, small = single(8e44 / r[1]), single(2 / r[1])
    assert.are.same({ large, small, small, small }, results("float32", 4, pull, 2.0))
    mass, sun.mass = 8e44, -8e44
    assert.are.same({ large, large, -large, large }, results("float32", 4, pull, 8e44))
    mass, sun.mass = 2.0, math.huge
    assert.are.same({ large, small, math.huge, small }, results("float32", 4, pull, 2.0))
    assert.are.equal(8e44 / r[1], cuda.map(function(v) return 8e44 / v end, r)[1])
  end)

  for _, case in ipairs {
    { "float32", "out[1] = 1e300", "1e+300 does not fit in float32" },
    { "float32", "out[1] = a * a", "1e+60 does not fit in float32" },
    { "float32", "out[1] = a * a / r[1]", "1e+60 does not fit in float32" },
    { "float32", "cuda.atomic_add(out, 1, -1e39)", "-1e+39 does not fit in float32" },
    { "float32", "out[1] = either(n > 0, a * a, r[1])", "1e+60 does not fit in float32" },
    { "float32", "out[1] = math.min(r[2], 1e300)", "1e+300 does not fit in float32" },
    { "float16", "out[1] = n", "70000 does not fit in float16" },
    { "float16", "out[1] = 65520.0", "65520.0 does not fit in float16" },
    { "float16", "out[1] = n < 0 and r[1] or -1e9", "-1000000000.0 does not fit in float16" },
    { "bfloat16", "out[1] = 3.4e38", "3.4e+38 does not fit in bfloat16" },
  } do
    it(("raises where it would be infinite as %s: %s"):format(case[1], case[2]), function()
      local fn = kernel_of("out, r, a, n", case[2])
      assert.matches(": value " .. case[3],
        support.error_of(results, case[1], 1, fn, r, 1e30, 70000), 1, true)
    end)
  end

  it("meets a float32 in float64 as an argument of cuda.map", function()
    local function divide(v, mass) return mass / v end
    assert.are.equal(8e44 / r[1], cuda.map(divide, r, 8e44)[1])
    assert.are.equal("float32", cuda.map(divide, r, 8e4).dtype)
  end)

  it("is no error on a path that is not taken, as an infinity, or in a conversion", function()
    assert.are.same({ r[1], math.huge, math.huge }, results("float32", 3, function(out, a)
      local v = a * a
      if a > 0 then v = r[1] end
      out[1], out[2], out[3] = v, a / 0, cuda.float32(a * a)
    end, 1e30))
  end)

  it("compares as it does in Lua", function()
    local function compare(out, x, a)
      for i = 1, 4 do
        local v, computed, bits = x[i], a * a, 0
        if v < 1e300 then bits = bits | 1 end
        if v <= computed then bits = bits | 2 end
        if v == computed then bits = bits | 4 end
        if -computed < v then bits = bits | 8 end
        if computed <= v then bits = bits | 16 end
        out[i] = bits
      end
    end
    local expected = {}
    compare(expected, r:totable(), 1e30)
    assert.are.same(expected, results("int32", 4, compare, r, 1e30))
  end)
end)

describe("an integer that shares a variable with a float", function()
  local TIMES = { 1700000000123456799, 1700000000123456789, 1700000000123456795 }

  for _, body in ipairs {
    "local b = math.huge for i = 1, #t do if t[i] < b then b = t[i] end end out[1] = b",
    "local b = math.huge for i = 1, #t do b = math.min(b, t[i]) end out[1] = b",
    "out[1] = math.max(-math.huge, t[2], f[1], t[3])",
    "out[1] = n < 0 and 1.5 or t[1]",
    "out[1] = either(n > 0, n, f[1])",
    "out[1] = either(n > 0, t[1], 0.5) - either(n > 0, t[2], f[1])",
    "out[1] = either(n > 0, 3, f[1]) * n + 1",
    "out[1] = math.abs(-either(n > 0, t[1], 0.5)) // 10 % 1000",
    "out[1] = math.fmod(either(n > 0, n, f[1]), 7)",
    "out[1] = either(n > 0, 7, 0.5) // either(n < 0, 0, 2.0)",
    "out[1] = math.floor(either(n > 0, math.maxinteger, 0.5)) ~ either(n > 0, t[1], 0.5)",
    "out[1] = either(n > 0, t[1], 0.5) == either(n > 0, t[2], 0.5) and 1 or 0",
    "out[1] = cuda.int64(either(n > 0, either(n > 1, n, f[1]), cuda.float64(2)) + 0.0)",
    "local b for i = 1, #t do b = i == 1 and 0.5 or t[i] end out[1] = b or 0",
    "local s = 0 for i = 1, #t do s = s + (t[i] < 0 and f[1] or n) end out[1] = s",
    "local list = { 0.5, t[1] } out[1] = list[n % 2 + 1]",
    "local b = math.maxinteger if f[1] < b then b = f[1] end out[1] = b * 2",
  } do
    it("stays exact: " .. body, function()
      local fn, expected, n = kernel_of("out, t, f, n", body), {}, (1 << 24) + 1
      fn(expected, TIMES, { 2.5 }, n)
      assert.are.same({ math.tointeger(expected[1]) },
        results("int64", 1, fn, cuda.array(TIMES), cuda.array({ 2.5 }, "float32"), n))
    end)
  end

  it("fails a check where only a float can go on", function()
    for _, use in ipairs { "cuda.shuffle(v, 1)", "print(v)", "for _ = v, 0 do end" } do
      cuda.kernel(kernel_of("n", "local v = n > 0 and n or 0.5 " .. use)):launch(ONE, TIMES[1])
      assert.matches("integer 1700000000123456799 would lose digits",
        support.error_of(cuda.synchronize))
    end
    assert.matches("would lose digits", support.error_of(function()
      return cuda.map(function(t) return math.min(t, math.huge) end, cuda.array(TIMES))[1]
    end))
  end)
end)

describe("a uint64 element", function()
  it("takes a negative integer for a negative number, in ordering and in /", function()
    local x = cuda.array({ 40, math.maxinteger }, "uint64")
    local above, quotient = cuda.map(function(v, n) return v > n, v / n end, x, -2)
    assert.are.same({ { true, true }, { -20, -2 ^ 62 } }, { above:totable(), quotient:totable() })
  end)

  local BITS, VALUES = { 5, math.mininteger, -1 << 62 }, { 5, 2 ^ 63, 3 * 2 ^ 62 }

  for _, body in ipairs {
    "out[i] = x[i]",
    "out[i] = cuda.float64(x[i])",
    "out[i] = cuda.float32(x[i])",
    "out[i] = cuda.bfloat16(x[i])",
    "out[i] = x[i] / 2 * 2",
    "out[i] = add(x[i], 0.0)",
    "out[i] = either(i > 0, x[i], 0)",
    "out[i] = ({ 0, x[i] })[math.min(i + 1, 2)]",
    "local top = 0 for k = 1, i do if math.ult(top, x[k]) then top = x[k] end end out[i] = top",
  } do
    it("is its own value as a float, in " .. body, function()
      local out = cuda.zeros(3)
      cuda.kernel(kernel_of("out, x", "local i = cuda.global_index() " .. body))
        :launch(3, out, cuda.array(BITS, "uint64"))
      assert.are.same(VALUES, out:totable())
    end)
  end

  it("is its own value as a float in a map, and too large for a float16", function()
    local x = cuda.array(BITS, "uint64")
    local function same(v) return v end
    assert.are.same(VALUES, cuda.map(function(v) return v * 1.0 end, x):totable())
    assert.are.same(VALUES, cuda.zeros(3):assign(same, x):totable())
    assert.error_matches(function()
      return cuda.zeros(1, "float16"):assign(same, cuda.array({ -1 }, "uint64"))[1]
    end, "e+19 does not fit in float16", nil, true)
  end)

  it("is Lua's integer once it has been computed with, or beside a signed one", function()
    local x = cuda.array({ 3 }, "uint64")
    assert.are.same({ -1 }, cuda.map(function(v) return (v - 5) / 2 end, x):totable())
    assert.are.same({ -1 }, cuda.map(function(v) return (v > 3 and v or -2) / 2 end, x):totable())
  end)
end)
