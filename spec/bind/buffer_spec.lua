local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

local LIMITS = {
  int8 = { -128, 127 },
  int16 = { -32768, 32767 },
  int32 = { -(1 << 31), (1 << 31) - 1 },
  int64 = { math.mininteger, math.maxinteger },
  uint8 = { 0, 255 },
  uint16 = { 0, 65535 },
  uint32 = { 0, (1 << 32) - 1 },
}

describe("making a buffer", function()
  it("keeps the dtype of Lua data", function()
    assert.equal("int64", cuda.array({ 1, 2 }).dtype)
    assert.equal("float64", cuda.array({ 1.0, 2 }).dtype)
    assert.equal("bool", cuda.array({ true }).dtype)
    assert.equal("float64", cuda.array({}).dtype)
    assert.equal("float64", cuda.zeros(1).dtype)
    assert.equal("int64", cuda.full(1, 3).dtype)
    assert.same({ { 1, 2 }, { 3, 4.5 } }, cuda.array({ { 1, 2 }, { 3, 4.5 } }):totable())
  end)

  it("describes it in its fields", function()
    local x = cuda.zeros({ 2, 3, 4 }, "int16")
    assert.same(
      { { 2, 3, 4 }, { 12, 4, 1 }, 24, 48, 2 },
      { x.shape, x.strides, x.size, x.nbytes, #x }
    )
    assert.same({ "device", true, false }, { x.memory, x.contiguous, x.read_only })
    assert.equal(cuda.device(), x.device)
    assert.equal(x.ptr + 24, x[2].ptr)
  end)

  for dtype, limits in pairs(LIMITS) do
    it("holds the whole range of " .. dtype .. " and nothing beyond", function()
      assert.same(limits, cuda.array(limits, dtype):totable())
      raises(
        function() cuda.array({ 0, limits[2] + 1.0 }, dtype) end,
        "at [2]",
        "does not fit " .. dtype
      )
      raises(function() cuda.full(1, limits[1] * 2.0 - 1, dtype) end, "does not fit " .. dtype)
      raises(function() cuda.array({ 2.5 }, dtype) end, "2.5 does not fit")
      raises(function() cuda.array({ 0 / 0 }, dtype) end, "does not fit")
    end)
  end

  it("takes integers as bit patterns for uint64, and floats as quantities", function()
    assert.same({ -1, math.mininteger }, cuda.array({ -1, 2 ^ 63 }, "uint64"):totable())
    raises(function() cuda.array({ -1.0 }, "uint64") end, "does not fit uint64")
    raises(function() cuda.array({ 2 ^ 64 }, "uint64") end, "does not fit uint64")
  end)

  it("rounds to half types as IEEE 754 says", function()
    local function bits(value, dtype)
      return (string.unpack("<I2", cuda.array({ value }, dtype):bytes()))
    end
    local float16 = {
      [1] = 0x3c00,
      [-2] = 0xc000,
      [65504] = 0x7bff,
      [65519.9] = 0x7bff,
      [2 ^ -24] = 1,
      [2 ^ -25] = 0,
      [2 ^ -25 + 2 ^ -60] = 1,
      [2 ^ -14] = 0x400,
      [math.huge] = 0x7c00,
      [1 + 2 ^ -11] = 0x3c00,
      [1 + 3 * 2 ^ -11] = 0x3c02,
      [1 + 2 ^ -11 + 2 ^ -40] = 0x3c01,
      [-math.huge] = 0xfc00,
    }
    for value, expected in pairs(float16) do
      assert.equal(expected, bits(value, "float16"), value)
    end
    assert.equal(0x8000, bits(-0.0, "float16"))
    assert.equal(0x4049, bits(math.pi, "bfloat16"))
    assert.equal(1, bits(2 ^ -133, "bfloat16"))
    assert.equal(0x7f7f, bits(3.39e38, "bfloat16"))
  end)

  it("reads every bfloat16 as the float32 with the same upper half", function()
    local halves, floats = {}, {}
    for bits = 0, 0xffff do
      halves[bits + 1], floats[bits + 1] =
        string.pack("<I2", bits), string.pack("<I4", bits << 16)
    end
    for i, value in ipairs(cuda.from_bytes(table.concat(halves), "bfloat16"):totable()) do
      local expected = string.unpack("<f", floats[i])
      assert(value == expected or (value ~= value and expected ~= expected), i)
    end
  end)

  for _, memory in ipairs { "device", "pinned", "managed" } do
    it("fills every dtype in " .. memory .. " memory", function()
      for _, dtype in ipairs(support.dtypes) do
        local value, zero = 3, 0
        if dtype == "bool" then
          value, zero = true, false
        end
        assert.same(
          { value, value, value },
          cuda.full(3, value, dtype, { memory = memory }):totable()
        )
        assert.same(
          { { zero }, { zero } },
          cuda.zeros({ 2, 1 }, dtype, { memory = memory }):totable()
        )
      end
    end)
  end

  it("pads the rows of a pitched buffer", function()
    local x = cuda.array({ { 1, 2, 3 }, { 4, 5, 6 } }, "float32", { pitched = true })
    assert.same({ 128, 1 }, x.strides)
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, x:totable())
    assert.same({ 3, 1 }, x:clone().strides)
  end)

  it("allows empty buffers and buffers with no dimensions", function()
    local empty = cuda.zeros({ 2, 0, 3 })
    assert.same({ {}, {} }, empty:clone():fill(1):copy_from({ {}, {} }):totable())
    assert.equal("", empty:transpose():bytes())
    assert.same({ 0, 6 }, empty:reshape({ -1, 6 }).shape)
    assert.same({ 0 }, cuda.from_bytes("", "int32", { memory = "pinned" }).shape)
    assert.equal(2.5, cuda.array(2.5):totable())
    raises(function() return #cuda.zeros({}) end, "no dimensions")
  end)

  it("reads a table through its metamethods", function()
    local squares = setmetatable({}, {
      __len = function() return 3 end,
      __index = function(_, i) return i * i end,
    })
    assert.same({ 1, 4, 9 }, cuda.array(squares):totable())
    assert.equal(
      "pinned",
      cuda.zeros(1, nil, setmetatable({}, { __index = { memory = "pinned" } })).memory
    )
  end)

  it("finds a hole in whatever order the list was filled", function()
    math.randomseed(7)
    for round = 1, 3000 do
      local length, keys, list = math.random(3, 200), {}, {}
      for i = 1, length do
        table.insert(keys, round % 2 == 0 and math.random(i) or 1, i)
      end
      for i = 1, math.random(0, 1) * math.random(40) do
        list["field" .. i] = true
      end
      local first = math.random(2, length - 1)
      local last = math.random(first, length - 1)
      for _, key in ipairs(keys) do
        list[key] = (key < first or key > last) and 0.5 or nil
      end
      local message = raises(function() cuda.array(list) end, "bad argument #1 to 'array'")
      assert.is_truthy(message:find("has a hole") or message:find("got nil"), message)
    end
  end)

  it("says where a table is ragged or wrong", function()
    raises(function() cuda.array { { 1, 2 }, { 3 } } end, "at [2]", "ragged", "2 expected")
    raises(function() cuda.array { { { 1 } }, { { 1, 2 } } } end, "at [2][1]", "ragged")
    raises(function() cuda.array { { 1 }, 2 } end, "at [2]", "ragged")
    raises(function() cuda.array { 1, { 2 } } end, "at [2]", "ragged")
    raises(function() cuda.array { 1, "2" } end, "at [2]", 'the string "2"')
    raises(function() cuda.array { 1, true } end, "at [2]", "got true")
    raises(function() cuda.array { true, 1 } end, "at [2]", "among booleans")
    raises(function() cuda.array { [0] = 1, 2 } end, "lists start at 1")
    raises(function() cuda.array { x = 1 } end, "not a list")
    raises(function() cuda.array { 1, 2, [4] = 4 } end, "hole at 3")
    raises(function() cuda.array(setmetatable({ 1, 2, [4] = 4 }, {})) end, "hole at 3")
    raises(function() cuda.array { { 1, 2 }, { 3, 4, [9] = 5 } } end, "at [2]", "hole at 3")
    raises(function() cuda.array { 1, nil, 3, nil } end, "#1 to 'array'")
    local cycle = {}
    cycle[1] = cycle
    raises(function() cuda.array(cycle) end, "limit of 16 dimensions")
  end)

  it("refuses a bad shape, dtype or option", function()
    raises(function() cuda.zeros(-1) end, "bad argument #1 to 'zeros'", "got -1")
    raises(function() cuda.zeros { 2, 1.5 } end, "entry 2")
    raises(function() cuda.zeros { rows = 2 } end, "not a list")
    raises(function() cuda.zeros { 1 << 40, 1 << 40 } end, "overflows")
    raises(function() cuda.zeros { 1 << 40, 0, 1 << 40 } end, "overflows")
    raises(function() cuda.zeros(1, "flaot32") end, "did you mean 'float32'?")
    raises(function() cuda.zeros(1, "float") end, "did you mean 'float32'?")
    raises(function() cuda.zeros(1, nil, { memroy = "pinned" }) end, "did you mean 'memory'?")
    raises(function() cuda.zeros(1, nil, { memory = "host" }) end, "device, pinned or managed")
    raises(function() cuda.from_bytes("abc", "int16") end, "3 bytes")
  end)
end)

describe("the elements of a buffer", function()
  for _, memory in ipairs { "device", "pinned", "managed" } do
    it("are read and written by index in " .. memory .. " memory", function()
      local m = cuda.zeros({ 3, 2 }, "int32", { memory = memory })
      m[1][2] = 5
      m[2] = { 6, 7 }
      m[3] = 9
      assert.same({ { 0, 5 }, { 6, 7 }, { 9, 9 } }, m:totable())
      m[1] = m[2]
      assert.equal(6, m[1][1.0])
    end)
  end

  it("end with nil, so that ipairs works", function()
    local seen = {}
    for i, value in ipairs(cuda.array { 4, 5 }) do
      seen[i] = value
    end
    assert.same({ 4, 5 }, seen)
  end)

  it("are what pairs visits, in order", function()
    local seen = {}
    for i, value in pairs(cuda.array { false, true, false }) do table.insert(seen, { i, value }) end
    for i, row in pairs(cuda.array { { 4 }, { 5 } }) do table.insert(seen, { i, row[1] }) end
    for i in pairs(cuda.zeros(0)) do table.insert(seen, i) end
    assert.same({ { 1, false }, { 2, true }, { 3, false }, { 1, 4 }, { 2, 5 } }, seen)
  end)

  it("refuse any other bad index or value", function()
    local x = cuda.zeros(2, "uint8")
    raises(function() return x[0] end, "index 0 is out of range 1..2")
    raises(function() return x[1.5] end, "not 1.5")
    raises(function() x[3] = 1 end, "index 3 is out of range 1..2")
    raises(function() x[1] = 300 end, "300 does not fit uint8 (0 to 255)")
    raises(function() x.shape = { 1 } end, "shape")
    raises(function() return x.shpae end, "did you mean 'shape'?")
  end)

  it("are copied only from the same shape and dtype, and stay as they were otherwise", function()
    local x = cuda.array({ 1, 2 }, "int16")
    raises(function() x:copy_from { 1, 2, 3 } end, "shape {2} expected, got {3}")
    raises(function() x:copy_from { 7, 1e9 } end, "does not fit")
    raises(function() x:copy_from(cuda.zeros(2)) end, ':astype("int16")')
    raises(function() x:copy_from("abc") end, "4 bytes expected, got 3")
    raises(function() x:copy_from(1) end, "buffer, table or string expected")
    assert.same({ 1, 2 }, x:totable())
    assert.same({ 3, -4 }, x:copy_from(string.pack("<i2i2", 3, -4)):totable())
  end)

  it("survive a large transfer, in order, strided or not", function()
    local pieces = {}
    for i = 1, 60001 do
      pieces[i] = string.pack("<i4", i):rep(251)
    end
    local bytes = table.concat(pieces)
    local x = cuda.from_bytes(bytes, "int32")
    assert(x:bytes() == bytes)
    for i, row in ipairs(x:reshape({ -1, 251 }):slice(1, 2000):totable()) do
      assert(row[1] == i and row[251] == i, i)
    end
    local rows = x:reshape({ -1, 251 }):slice(1, 2000):slice(2, 200, 2)
    local expected = {}
    for i = 1, 2000 do
      expected[i] = string.pack("<i4", i):rep(199)
    end
    assert(rows:bytes() == table.concat(expected))
    rows:copy_from(("\1"):rep(rows.nbytes))
    assert.same(
      { 2000, 0x01010101, 2000 },
      { x[1999 * 251 + 1], x[1999 * 251 + 2], x[1999 * 251 + 201] }
    )
  end)

  support.it_on_gpu("are filled and copied past 2^32", function()
    local count = (1 << 32) + 6
    local x <close> = cuda.full(count, 0x0102, "int16")
    x[count] = 9
    local copy <close> = x:clone()
    assert.same({ 0x0102, 9 }, copy:slice(-2):totable())
    local pairs = copy:view("uint8"):reshape { -1, 2 }
    pairs:select(2, 2):fill(3)
    x:view("uint8"):slice(1, count):copy_from(pairs:select(2, 1))
    assert.same({ 0x0302, 0x0309 }, copy:slice(-2):totable())
    assert.same({ 2, 9 }, x:view("uint8"):slice(count - 1, count):totable())
  end)
end)

describe("printing a buffer", function()
  it("shows its dtype, shape and shortest exact values", function()
    assert.equal("float32[3] {0.1, 2.0, -inf}", tostring(cuda.array({ 0.1, 2, -1 / 0 }, "float32")))
    assert.equal(
      "int64[2, 2]\n{{ 1, 20},\n { 3,  4}}",
      tostring(cuda.array { { 1, 20 }, { 3, 4 } })
    )
    assert.equal("uint64[1] {18446744073709551615}", tostring(cuda.array({ -1 }, "uint64")))
    assert.equal("bool[] true", tostring(cuda.array(true)))
  end)

  it("shows only the edges of a large one", function()
    local x = cuda.zeros(100000, "int8")
    x[100000] = 1
    assert.equal("int8[100000] {0, 0, 0, ..., 0, 0, 1}", tostring(x))
    assert.matches("{false, false, false, ...", tostring(cuda.zeros(2000, "bool")), 1, true)
  end)
end)
