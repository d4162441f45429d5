local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

-- The model of a view is a nested table of the positions that it shows.
local function build(shape, position_of, prefix)
  prefix = prefix or {}
  if #prefix == #shape then
    return position_of(prefix)
  end
  local rows = {}
  for i = 1, shape[#prefix + 1] do
    local index = { table.unpack(prefix) }
    index[#index + 1] = i
    rows[i] = build(shape, position_of, index)
  end
  return rows
end

local function at(model, index)
  for _, i in ipairs(index) do
    model = model[i]
  end
  return model
end

local function flatten(model, list)
  list = list or {}
  if type(model) ~= "table" then
    list[#list + 1] = model
  else
    for _, row in ipairs(model) do
      flatten(row, list)
    end
  end
  return list
end

local function reshaped(list, shape)
  local count = 0
  return build(shape, function()
    count = count + 1
    return list[count]
  end)
end

local function counting(count)
  local list = {}
  for i = 1, count do
    list[i] = i
  end
  return list
end

local function random_order(count)
  local order = counting(count)
  for i = count, 2, -1 do
    local j = math.random(i)
    order[i], order[j] = order[j], order[i]
  end
  return order
end

-- A view of `flat` with the given shape, cut from a larger block with its axes in any order.
local function random_view(flat, shape)
  local order, block, size = random_order(#shape), {}, 1
  for axis, place in ipairs(order) do
    block[place] = shape[axis] + math.random(0, 1) * math.random(2)
    size = size * block[place]
  end
  local start = math.random(#flat - size + 1)
  local view = flat:slice(start, start + size - 1):reshape(block):transpose(order)
  local whole = reshaped(table.move(counting(#flat), start, start + size - 1, 1, {}), block)
  local firsts = {}
  for axis, length in ipairs(shape) do
    firsts[axis] = math.random(block[order[axis]] - length + 1)
    view = view:slice(firsts[axis], firsts[axis] + length - 1, axis)
  end
  return view,
    build(shape, function(index)
      local inner = {}
      for axis, i in ipairs(index) do
        inner[order[axis]] = firsts[axis] + i - 1
      end
      return at(whole, inner)
    end)
end

local function random_shape()
  if math.random(5) == 1 then
    return { math.random(16, 70), math.random(16, 24) }
  end
  local shape = {}
  for axis = 1, math.random(4) do
    shape[axis] = math.random(4)
  end
  return shape
end

describe("a view", function()
  local m
  before_each(function() m = cuda.array({ { 1, 2, 3 }, { 4, 5, 6 } }, "int32") end)

  it("shows a part of its owner, and writes through to it", function()
    assert.same({ { 2, 3 }, { 5, 6 } }, m:slice(-2, -1, 2):totable())
    assert.same({ 3, 6 }, m:select(-1, -1):totable())
    assert.same({ { 1, 4 }, { 2, 5 }, { 3, 6 } }, m:transpose():totable())
    assert.same({ 3, 2 }, m:reshape({ -1, 2 }).shape)
    assert.same({ 0, 3 }, m:slice(3, 2).shape)
    m:select(2, 1):fill(0)
    assert.same({ { 0, 2, 3 }, { 0, 5, 6 } }, m:totable())
  end)

  it("can show the same bytes as another dtype", function()
    assert.same({ { 2, 0 }, { 5, 0 } }, m:slice(2, 2, 2):view("int16"):totable())
    assert.same({ 0x3f800000 }, cuda.array({ 1 }, "float32"):view("uint32"):totable())
    raises(function() m:view("int64") end, "12 bytes")
    raises(function() m:reshape(6):slice(2, 3):view("int64") end, "not aligned")
    raises(function() m:transpose():view("int8") end, "contiguous")
  end)

  it("refuses what lies outside its owner", function()
    raises(function() m:slice(0, 1) end, "index 0 is out of range")
    raises(function() m:slice(1, 3) end, "bad argument #2 to 'slice'", "1..2")
    raises(function() m:slice(3, 1, 2) end, "1 is out of range for a slice that starts at 3")
    raises(function() m:slice(1, 1, 3) end, "axis 3 is out of range 1..2")
    raises(function() m:select(1, math.mininteger) end, "out of range")
    raises(function() m:transpose { 1, 1 } end, "each of the axes")
    raises(function() m:reshape { 4, -1 } end, "cannot reshape {2, 3} into {4, -1}")
    raises(function() m:reshape { -1, -1 } end, "only one")
    raises(function() m:reshape(-1, 2) end, "a shape is one list")
    raises(function() m:transpose():reshape(6) end, "without a copy")
  end)

  it("keeps the order of its elements whenever it can be reshaped", function()
    math.randomseed(1)
    local flat, reshapes = cuda.array(counting(2000), "int32"), 0
    for _ = 1, 300 do
      local view, model = random_view(flat, random_shape())
      local shape, rest = {}, view.size
      for axis = 1, math.random(3) do
        repeat
          shape[axis] = math.random(rest)
        until rest % shape[axis] == 0
        rest = rest // shape[axis]
      end
      shape[#shape + 1] = rest
      local ok, result = pcall(view.reshape, view, shape)
      assert(ok or not view.contiguous, result)
      if ok then
        reshapes = reshapes + 1
        assert.same(reshaped(flatten(model), shape), result:totable())
      end
    end
    assert.is_true(reshapes > 100)
  end)

  it("is copied and filled as a plain loop would, in any layout, memory or overlap", function()
    math.randomseed(2)
    local memories = { "device", "device", "pinned", "managed" }
    for _ = 1, 250 do
      local dtype = ({ "int16", "int32", "float64", "int64" })[math.random(4)]
      local values = counting(2000)
      local a = cuda.array(values, dtype, { memory = memories[math.random(4)] })
      local b = math.random(3) == 1 and a or a:clone { memory = memories[math.random(4)] }
      local shape = random_shape()
      local target, to = random_view(a, shape)
      local source, from = random_view(b, shape)
      assert.same(from, source:totable())

      local action, sources = math.random(4), flatten(from)
      if action == 1 then
        target:fill(-7)
      else
        target:copy_from(action == 2 and from or source)
      end
      for i, position in ipairs(flatten(to)) do
        values[position] = action == 1 and -7 or sources[i]
      end
      assert.equal(table.concat(values, " "), table.concat(a:totable(), " "):gsub("%.0", ""), nil)
    end
  end)
end)
