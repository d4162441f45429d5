local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

local NO_CONTENTS = "has no contents until that graph is launched"

local copy = cuda.kernel [[
  __global__ void copy(double *to, const double *from) {
    if (threadIdx.x < 2) to[threadIdx.x] = from[threadIdx.x];
  }]]

-- A graph, and its result, which is {2, 4} after a replay.
local function doubling()
  local x = cuda.array { 1.0, 2.0 }
  return cuda.graph(function() return x * 2 end)
end

local READS = {
  ["an index"] = function(y) return y[2] end,
  ["totable"] = function(y) return y:totable() end,
  ["a view"] = function(y) return y:slice(2):bytes() end,
  ["its address"] = function(y) return cuda.wrap(y.ptr, 2, "float64")[1] end,
  ["an operator"] = function(y) return (y + 1)[1] end,
  ["a reduction"] = function(y) return y:sum() end,
  ["a copy"] = function(y) return cuda.zeros(2):copy_from(y) end,
  ["an update in place"] = function(y) return y:assign(function(v) return v + 1 end, y) end,
  ["a CUDA C++ kernel"] = function(y) copy:launch(2, cuda.zeros(2), y) end,
  ["a Lua kernel that updates it"] = function(y)
    cuda.kernel(function() y[1] = y[1] + 1 end):launch { grid = 1, block = 1 }
  end,
  ["an atomic"] = function(y) cuda.kernel(function() cuda.atomic_add(y, 1, 1) end):launch(1) end,
  ["another graph"] = function(y) cuda.graph(function() return y:clone() end):launch() end,
  ["another graph that updates it"] = function(y)
    cuda.graph(function() y:assign(function(v) return -v end, y) end):launch()
  end,
}

-- Each leaves {7, 7}.
local WRITES = {
  ["fill"] = function(y) y:fill(7) end,
  ["an upload"] = function(y) y:copy_from { 7, 7 } end,
  ["indices"] = function(y) y[2], y[1] = 7, 7 end,
  ["a CUDA C++ kernel"] = function(y) copy:launch(2, y, cuda.full(2, 7.0)) end,
  ["a Lua kernel"] = function(y) cuda.kernel(function() y[1], y[2] = 7, 7 end):launch(1) end,
  ["another graph, which then reads it"] = function(y)
    cuda.graph(function() return y:fill(7):clone() end):launch()
  end,
}

describe("a buffer that is made in a recording", function()
  for name, read in pairs(READS) do
    it("is refused to " .. name .. " until a replay", function()
      local graph, y = doubling()
      raises(function() read(y) end, NO_CONTENTS)
      graph:launch()
      assert.same({ 2, 4 }, y:totable())
      read(y)
    end)
  end

  for name, write in pairs(WRITES) do
    it("can be read once it is written by " .. name, function()
      local _, y = doubling()
      write(y)
      assert.same({ 7, 7 }, y:totable())
    end)
  end

  it("is refused in every kind of memory", function()
    for _, memory in ipairs { "device", "pinned", "managed" } do
      local graph, y = cuda.graph(function() return cuda.array({ 5 }, nil, { memory = memory }) end)
      raises(function() return y[1] end, NO_CONTENTS)
      graph:launch()
      assert.equal(5, y[1])
    end
  end)

  it("is refused past the part that has been written", function()
    local _, m = cuda.graph(function() return cuda.ones({ 2, 2 }, nil, { pitched = true }) end)
    m[1] = 3
    assert.equal(3, m[1][2])
    raises(function() return m[2][1] end, NO_CONTENTS)
    m[2] = 4
    assert.same({ { 3, 3 }, { 4, 4 } }, m:totable())
  end)

  it("is refused after the recording fails or is refused", function()
    local x, kept = cuda.ones(1), nil
    raises(function()
      cuda.graph(function()
        kept = x * 2
        error("my own error")
      end)
    end, "my own error")
    raises(function() return kept[1] end, NO_CONTENTS)
    raises(function() cuda.graph(function() x = x + 1 end) end, "rebinds 'x'")
    raises(function() return x[1] end, NO_CONTENTS)
  end)

  it("can feed a graph that is recorded before the first replay", function()
    local first, y = doubling()
    local second, z = cuda.graph(function() return y + 1 end)
    first:launch()
    second:launch()
    assert.same({ 3, 5 }, z:totable())
  end)

  it("leaves nothing to the next buffer in its memory", function()
    local graph, y = doubling()
    graph:close()
    y:close()
    assert.equal(16, #cuda.empty(2):bytes())
  end)
end)

describe("a recording", function()
  it("leaves a buffer from outside as it was", function()
    local x = cuda.array { 1 }
    cuda.graph(function() x:fill(2) end)
    assert.equal(1, x[1])
  end)

  it("gives a generator and a texture array their contents only with a replay", function()
    local graph, random, array = cuda.graph(function()
      return cuda.random(1), cuda.texture_array(cuda.ones({ 1, 1 }, "float32"))
    end)
    raises(function() random:uniform(1) end, NO_CONTENTS)
    raises(function() array:to_buffer() end, NO_CONTENTS)
    graph:launch()
    assert.equal(cuda.random(1):uniform(1)[1], random:uniform(1)[1])
    assert.same({ { 1 } }, array:to_buffer():totable())
  end)
end)
