local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

local function rows(count)
  local list = {}
  for i = 1, count do list[i] = { i * 37 % 101, i } end
  return list
end

local LAYOUTS = {
  contiguous = function(list) return cuda.array(list) end,
  pinned = function(list) return cuda.array(list, nil, { memory = "pinned" }) end,
  pitched = function(list) return cuda.array(list, nil, { pitched = true }) end,
  transposed = function(list) return cuda.array(list):transpose():clone():transpose() end,
}

-- Each is run on plain tables too, for its expected result.
local PROGRAMS = {
  ["a swap"] = function(m) m[1], m[2] = m[2], m[1] end,
  ["a swap with itself"] = function(m) m[2], m[2] = m[2], m[2] end,
  ["a swap between two matrices"] = function(m, n) m[1], n[3] = n[3], m[1] end,
  ["a rotation"] = function(m) m[1], m[2], m[3] = m[2], m[3], m[1] end,
  ["a rotation the other way"] = function(m) m[1], m[2], m[3] = m[3], m[1], m[2] end,
  ["a move beside a new value"] = function(m) m[1], m[2] = m[2], { 0, 0 } end,
  ["a swap through a variable"] = function(m)
    local held = m[1]
    if held[1] ~= m[2][1] then
      m[1] = m[2]
      collectgarbage()
      m[2] = held
    end
  end,
  ["putting a row back"] = function(m)
    local saved = m[1]
    m[1] = { 0, 0 }
    m[1] = m[2]
    m[1] = saved
  end,
  ["a change of a row before it is moved"] = function(m)
    local row = m[1]
    m[1][2] = -5
    m[1] = row
    m[2] = row
  end,
  ["a shuffle"] = function(m)
    for i = #m, 2, -1 do
      local j = i * 7919 % 13 % i + 1
      m[i], m[j] = m[j], m[i]
    end
  end,
  ["a reversal through a list"] = function(m)
    local list = { table.unpack(m) }
    for i = 1, #m do m[i] = list[#m + 1 - i] end
  end,
  ["table.sort"] = function(m) table.sort(m, function(a, b) return a[1] < b[1] end) end,
  ["table.move"] = function(m, n)
    table.move(m, 1, 5, 3)
    table.move(m, 4, 9, 2)
    table.move(m, 1, 3, 2, n)
  end,
}

describe("assigning to rows", function()
  for name, program in pairs(PROGRAMS) do
    it("gives Lua's result for " .. name, function()
      local m, n = rows(40), rows(5)
      program(m, n)
      for layout, make in pairs(LAYOUTS) do
        local x, y = make(rows(40)), make(rows(5))
        program(x, y)
        assert.same({ m, n }, { x:totable(), y:totable() }, layout)
      end
    end)
  end

  it("gives Lua's result where a row moves beside a sum", function()
    local m = cuda.array { { 0, 0 }, { 1, 2 } }
    for _ = 1, 10 do m[1], m[2] = m[2], m[1] + m[2] end
    assert.same({ { 55, 110 }, { 89, 178 } }, m:totable())
  end)

  it("swaps planes, and the rows of a plane", function()
    local x = cuda.range(1, 8):reshape { 2, 2, 2 }
    x[1], x[2] = x[2], x[1]
    x[1][1], x[2][2] = x[2][2], x[1][1]
    assert.same({ { { 3, 4 }, { 7, 8 } }, { { 1, 2 }, { 5, 6 } } }, x:totable())
  end)

  it("swaps rows and columns that select gave", function()
    local m = cuda.array { { 1, 2 }, { 3, 4 } }
    m[1], m[2] = m:select(1, 2), m:select(1, 1)
    assert.same({ { 3, 4 }, { 1, 2 } }, m:totable())
    local columns = m:transpose()
    columns[1], columns[2] = m:select(2, 2), m:select(2, 1)
    assert.same({ { 4, 3 }, { 2, 1 } }, m:totable())
  end)

  it("swaps at each replay of a graph", function()
    local m = cuda.array { { 1 }, { 2 }, { 3 } }
    local graph = cuda.graph(function() m[1], m[2], m[3] = m[2], m[3], m[1] end)
    graph:launch()
    graph:launch()
    assert.same({ { 3 }, { 1 }, { 2 } }, m:totable())
  end)

  it("leaves a row a view", function()
    local m = cuda.array { { 1, 2 }, { 3, 4 } }
    local row = m[1]
    m[1] = { 5, 6 }
    assert.same({ 5, 6 }, row:totable())
    m[1] = m[2]
    assert.same({ 3, 4 }, row:totable())
    row:fill(0)
    assert.same({ { 0, 0 }, { 3, 4 } }, m:totable())
  end)

  it("keeps no copy for an update or a shift", function()
    local m = cuda.ones({ 8, 1000 })
    collectgarbage()
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    local used = cuda.device():memory_info().used
    for i = 1, 7 do m[i] = m[i + 1] end
    for i = 2, 8 do
      local sum <close> = m[i] + m[i - 1]
      m[i] = sum
    end
    assert.equal(used, cuda.device():memory_info().used)
    assert.equal(8, m[8][1])
  end)

  it("raises, with every row kept, where a view shows new contents and is then stored", function()
    local m = cuda.array { { 2 }, { 3 }, { 1 } }
    raises(function()
      local key, j = m[3], 2
      while j > 0 and m[j][1] > key[1] do m[j + 1], j = m[j], j - 1 end
      m[j + 1] = key
    end, "has been assigned to since", "m[i]:clone()")
    assert.same({ 1, 2, 3 }, m:reshape(-1):sort():totable())
  end)

  it("raises where a view is stored after its row was computed from it", function()
    local m = cuda.array { { 1 }, { 2 } }
    local old = m[1]
    m[1] = old + m[2]
    raises(function() m[2] = old end, "has been assigned to since")
    assert.same({ { 3 }, { 2 } }, m:totable())
  end)

  it("replaces nothing when it fails", function()
    local m = cuda.array { { 1 }, { 2 } }
    local row = m[1]
    raises(function() m[1] = { 1, 2 } end, "shape {1} expected")
    row:fill(7)
    m[2] = row
    assert.same({ { 7 }, { 7 } }, m:totable())
  end)
end)

describe("table.insert and table.remove", function()
  it("raise before they change a buffer", function()
    for _, list in ipairs { { 1, 2, 3 }, rows(3) } do
      local x = cuda.array(list)
      raises(function() table.remove(x, 1) end, "cannot shorten a buffer")
      raises(function() table.insert(x, 1, list[3]) end, "index 4 is out of range")
      assert.same(list, x:totable())
    end
  end)
end)
