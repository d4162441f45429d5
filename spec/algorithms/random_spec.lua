local cuda = require "cuda"
local numpy = require "spec.numpy"
local support = require "spec.support"

local WORD = 0xffffffff

local function philox(key, a, b, c, d)
  local key_a, key_b = key & WORD, key >> 32
  for _ = 1, 10 do
    local first, second = a * 0xd2511f53, c * 0xcd9e8d57
    a, b, c, d = second >> 32 ~ b ~ key_a, second & WORD, first >> 32 ~ d ~ key_b, first & WORD
    key_a, key_b = key_a + 0x9e3779b9 & WORD, key_b + 0xbb67ae85 & WORD
  end
  return { a, b, c, d }
end

-- The words of a generator's first draws.
local function words(seed, draws)
  local all = {}
  for counter = 0, draws - 1 do table.move(philox(seed, counter, 0, 0, 0), 1, 4, #all + 1, all) end
  return all
end

local function raw(random, draws)
  return random:integers(2 * draws, 0, -1, "uint64"):view("uint32")
end

describe("cuda.random", function()
  it("is Philox4x32-10, with the known answers of Random123", function()
    assert.are.same({ 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 },
      raw(cuda.random(0), 1):totable())
    assert.are.same({ 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd },
      philox(-1, WORD, WORD, WORD, WORD))
    assert.are.same({ 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 },
      philox(0x299f31d0a4093822, 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344))
    for _, seed in ipairs { 1, -1, 0x299f31d0a4093822 } do
      assert.are.same(words(seed, 2500), raw(cuda.random(seed), 2500):totable())
    end
  end)

  it("goes on where the last draw ended, on whichever stream", function()
    local random = cuda.random(7)
    local first = raw(random, 5000)
    random:uniform(0)
    local stream <close> = cuda.stream()
    local _ <close> = cuda.use(stream)
    random:uniform(5, "float32")
    assert.are.same(philox(7, 5002, 0, 0, 0), raw(random, 1):totable())
    assert.are.same(philox(7, 4999, 0, 0, 0), first:slice(-4):totable())
  end)

  it("draws anew at each replay of a graph, which outlives the generator", function()
    local random = cuda.random(8)
    local graph <close>, drawn = cuda.graph(function() return raw(random, 1) end)
    random:close()
    for counter = 0, 2 do
      graph:launch()
      assert.are.same(philox(8, counter, 0, 0, 0), drawn:totable())
    end
  end)

  it("makes uniform floats from as many top bits as the dtype holds", function()
    local w = cuda.array(words(9, 250), "uint32")
    for dtype, bits in pairs { float16 = 11, bfloat16 = 8, float32 = 24 } do
      numpy.assert_same(cuda.random(9):uniform({ 27, 37 }, dtype),
        "((w[:999] >> 32 - bits) / 2**bits).astype(dtype).reshape(27, 37)",
        { w = w, bits = bits, dtype = dtype == "bfloat16" and "float32" or dtype })
    end
    numpy.assert_same(cuda.random(9):uniform(499),
      "(w.view('uint64')[:499] >> 11) / 2**53", { w = w })
  end)

  it("makes normal floats by the method of Box and Muller", function()
    local w = cuda.array(words(10, 250), "uint32")
    local formula = "(np.sqrt(-2 * np.log((%s[::2] + 0.5) / 2**%d)) "
      .. "* np.exp(2j * np.pi * (%s[1::2] >> %d) / 2**%d)).view('float64').astype('%s')"
    local long = "w.view('uint64')"
    numpy.assert_same(cuda.random(10):normal(500),
      formula:format(long, 64, long, 11, 53, "float64"), { w = w }, { ulps = 16, scale = 1 })
    for _, dtype in ipairs { "float32", "float16" } do
      numpy.assert_same(cuda.random(10):normal(1000, dtype),
        formula:format("w", 32, "w", 8, 24, dtype), { w = w }, { ulps = 16, scale = 1 })
    end
    local x = cuda.random(11):normal(100000, "float32")
    assert.is_near(0, x:mean(), 0.015)
    assert.is_near(1, (x * x):mean(), 0.02)
  end)

  it("gives the same normal floats on every device, to the bit", function()
    for dtype, sum in pairs { float32 = 213332083057951, float64 = 428486224687544 } do
      assert.are.equal(sum, cuda.random(12):normal(100000, dtype):view("uint32"):sum())
    end
  end)

  it("makes integers that reach both ends, with no bias", function()
    local random = cuda.random(13)
    local counts = numpy.eval("np.bincount(x + 2)", { x = random:integers(60000, -2, 3, "int8") })
    assert.are.equal(6, #counts)
    for _, count in ipairs(counts) do assert.is_near(10000, count, 400) end
    -- With no rejection, half of these would be multiples of 3.
    local wide = random:integers(30000, 0, (3 << 62) - 1, "uint64")
    assert.is_near(1 / 3, numpy.eval("(x % 3 == 0).mean()", { x = wide }), 0.012)
    assert.are.same({ 5, 5, 5 }, random:integers(3, 5, 5):totable())
    assert.is_near(0.5, random:integers(9999, math.mininteger, math.maxinteger):lt(0):mean(), 0.02)
  end)

  it("names what is wrong", function()
    local random = cuda.random(14)
    assert.are.same({ 14, cuda.device() }, { random.seed, random.device })
    support.raises(function() cuda.random(0.5) end, "integer expected")
    support.raises(function() random:uniform(-1) end, "-1")
    support.raises(function() random:normal(1, "int32") end, "a float dtype expected")
    support.raises(function() random:integers(1, 1, 2, "float32") end, "an integer dtype expected")
    support.raises(function() random:integers(1, 2, 1) end, "2..1 is empty")
    support.raises(function() random:integers(1, 0, 256, "uint8") end, "256 does not fit uint8")
    random:close()
    support.raises(function() random:uniform(1) end, "closed")
  end)
end)
