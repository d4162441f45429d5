-- What array functions are written with: the shared checks, and the view of any strides.

local cuda = require "cuda"
local support = require "spec.support"

local check, native = cuda._require "cuda.check", cuda._require "cuda.native"
local raises = support.raises

describe("a function that is written in Lua", function()
  -- The message, without its line and the function's name and position.
  local function complaint(fn, ...)
    local arguments = table.pack(...)
    return (raises(function() fn(table.unpack(arguments, 1, arguments.n)) end)
      :gsub("^.-:%d+: ", ""):gsub("#%d to '%w+'", "#"))
  end

  it("refuses a dtype, a count and options in the words of one in C", function()
    for _, dtype in ipairs { "flaot32", "double", "quaternion", 5, {} } do
      assert.are.equal(complaint(cuda.zeros, 4, dtype), complaint(cuda.range, 1, 4, 1, dtype))
      assert.are.equal(complaint(cuda.zeros, 4, dtype), complaint(cuda.linspace, 1, 4, 4, dtype))
    end
    for _, count in ipairs { -1, 2.5 } do
      assert.are.equal(complaint(cuda.zeros, count), complaint(cuda.linspace, 0, 1, count))
    end
    for _, options in ipairs { 1, { 1 }, { memroy = 1 }, { memory = "disk" }, { device = "a" } } do
      assert.are.equal(complaint(cuda.zeros, 4, nil, options),
        complaint(cuda.range, 1, 4, 1, nil, options))
    end
    local x <close> = cuda.zeros(3)
    for _, options in ipairs { "a", { axs = 1 }, { axis = 1.5 }, { axis = 0 }, { axis = -2 } } do
      assert.are.equal(complaint(x.sort, x, options), complaint(cuda.concat, { x }, options))
    end
  end)

  it("is named in the error, however it was called", function()
    local renamed = cuda.linspace
    raises(function() renamed(0, 1, "3") end, "bad argument #3 to 'linspace'")
    raises(function() return cuda.concat({ cuda.zeros(1) }, 1) end, "bad argument #2 to 'concat'")
    assert.matches("bad argument #5 to 'range'", select(2, pcall(cuda.range, 1, 2, 1, nil, 0)))
  end)

  it("gets its options as a plain table of checked values", function()
    local x <close> = cuda.zeros(1)
    local types = { k = "integer", out = "buffer", flag = "boolean", value = "any" }
    assert.are.same({}, check.options(2, nil, types))
    local options = check.options(2, setmetatable({ k = 2.0 }, { __index = { out = x } }), types)
    assert.are.equal("integer", math.type(options.k))
    assert.are.equal(x, rawget(options, "out"))
    assert.are.same({ flag = false, value = "a" },
      check.options(2, { flag = false, value = "a" }, types))
    raises(function() check.options(2, { out = 1 }, types) end, "'out' (buffer expected, got 1)")
    raises(function() check.options(2, { flag = 1 }, types) end, "'flag' (boolean expected, got 1)")
    raises(function() check.options(2, { other = 1 }, types) end, "expected flag, k, out or value")
  end)

  it("takes shapes and buffers as one in C does", function()
    assert.are.same({ 3 }, check.shape(1, 3))
    assert.are.same({ 2, 0 }, check.shape(3, { 2.0, 0 }))
    raises(function() check.shape(2, { 2, -1 }) end, "#2", "entry 2: integer of at least 0")
    local x = cuda.zeros(1)
    assert.are.equal(x, check.buffer(4, x))
    x:close()
    raises(function() check.buffer(4, x) end, "attempt to use a closed buffer")
  end)
end)

describe("a view of any strides", function()
  local view = native.strided_view

  it("reverses, repeats, slides a window and takes a diagonal", function()
    local x <close> = cuda.array { 1, 2, 3, 4 }
    assert.are.same({ 4, 3, 2, 1 }, view(x, 4, -1, 3):totable())
    assert.are.same({ { 2, 3 }, { 2, 3 } }, view(x, { 2, 2 }, { 0, 1 }, 1):totable())
    assert.are.same({ 3, 5, 7 }, view(x, { 3, 2 }, { 1, 1 }):sum { axis = 2 }:totable())
    view(x:reshape { 2, 2 }, 2, 3):fill(0)
    assert.are.same({ 0, 2, 3, 0 }, x:totable())
  end)

  it("stays inside the buffer that it is made from", function()
    local whole <close> = cuda.zeros(8, "int16")
    local x = whole:slice(3, 6)
    raises(function() view(x, 5, 1) end, "from offset 0 up to 10, and the memory has 8")
    raises(function() view(x, 2, -1) end, "from offset -2")
    raises(function() view(x, 1, 1, 4) end, "from offset 8")
    raises(function() view(x, 1, 1, math.mininteger) end, "integer from")
    raises(function() view(x, 5, 1 << 62) end, "more than any memory")
    raises(function() view(x, { 1 << 40, 1 << 40 }, { 0, 0 }) end, "more than any memory")
    raises(function() view(x, { 2, 2 }, { 1 }) end, "needs 2 strides, got 1")
    raises(function() view(x:slice(1, 0), 1, 1) end, "the memory has 0")
    assert.are.same({}, view(x, 0, 1, 100):totable())
  end)

  it("closes with its owner", function()
    local x = cuda.zeros(2)
    local reversed = view(x, 2, -1, 1)
    x:close()
    raises(function() reversed:totable() end, "closed buffer")
    raises(function() view(x, 2, 1) end, "closed buffer")
  end)
end)
