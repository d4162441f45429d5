local cuda = require "cuda"
local indices = require "spec.indexing.random_indices"
local numpy = require "spec.numpy"
local support = require "spec.support"

-- Each size of element with each list of dtypes of positions is a kernel to compile, so the seed
-- pairs them. INDEXING_SEEDS=1000 runs more.
local SEEDS = tonumber(os.getenv("INDEXING_SEEDS")) or 150
local POSITIONS = { "int64", "int32", "uint8" }

local function random_shape()
  local shape = {}
  for axis = 1, math.random(0, 9) == 0 and 0 or math.random(4) do
    shape[axis] = math.random(25) == 1 and 0 or math.random(4) == 1 and 8 or math.random(6)
  end
  return shape
end

-- Calls `check` with a random buffer and index, and the shape that NumPy selects.
local function each_case(dtypes, flavour, check)
  local refused = 0
  for seed = 1, SEEDS do
    math.randomseed(seed)
    local which = seed % #dtypes + 1
    local x = numpy.sample_view(dtypes[which], random_shape(), flavour)
    local index = indices.draw(x.shape, POSITIONS[which % #POSITIONS + 1], seed % 3 * 0.35)
    index.variables.x = x
    local shape, exception = numpy.try(("np.shape(x[%s])"):format(index.code), index.variables)
    if shape then
      check(x, index, shape)
    else
      assert.matches("could not be broadcast together", exception)
      support.raises(function() return (x[index.key]) end, "does not broadcast")
      refused = refused + 1
    end
  end
  assert.is_true(refused < SEEDS / 5)
end

-- A number, a table or a buffer that broadcasts to the shape; and the same for NumPy.
local function random_value(dtype, shape, flavour)
  local form = math.random(5)
  local value = numpy.sample_view(dtype,
    form == 1 and {} or form == 2 and indices.narrowed(shape) or shape, flavour)
  if form == 1 or form == 3 and value.size > 0 then return value:totable(), value end
  return value, value
end

describe("a random index", function()
  it("reads what NumPy does, as a view where NumPy gives one", function()
    each_case(support.dtypes, "edges", function(x, index, shape)
      local selected = x[index.key]
      assert.equal(#shape > 0, type(selected) == "userdata")
      numpy.assert_same(selected, ("x[%s]"):format(index.code), index.variables)
      if #shape == 0 then return end
      local expected = numpy.eval(("x[%s].fill(1)\nx"):format(index.code), index.variables)
      selected:fill(1)
      numpy.assert_same(x:astype(expected.dtype), "expected # " .. index.code .. "\n",
        { expected = expected })
    end)
  end)

  it("assigns what NumPy does, and nothing else", function()
    each_case({ "bool", "float16", "float32", "int64" }, "edges", function(x, index, shape)
      local value
      value, index.variables.value = random_value(x.dtype, shape, "edges")
      -- NumPy leaves the winner among repeated positions open, so the loop spells it out.
      index.variables.expected = numpy.eval(([[
places = np.asarray(np.arange(x.size).reshape(x.shape)[%s])
for place, each in zip(places.flat, np.broadcast_to(value, places.shape).flat): x.flat[place] = each
x]]):format(index.code), index.variables)
      x[index.key] = value
      numpy.assert_same(x, "expected # " .. index.code .. "\n", index.variables)
    end)
  end)

  it("adds what NumPy does", function()
    each_case({ "int8", "float16", "float32", "int64" }, "few", function(x, index, shape)
      local value
      value, index.variables.value = random_value(x.dtype, shape, "few")
      index.variables.expected =
        numpy.eval(("np.add.at(x, np.s_[%s], value)\nx"):format(index.code), index.variables)
      assert.equal(x, x:add_at(index.key, value))
      numpy.assert_same(x, "expected # " .. index.code .. "\n", index.variables)
    end)
  end)
end)

describe("nonzero", function()
  it("gives NumPy's positions, for every dtype and layout", function()
    math.randomseed(1)
    for _, dtype in ipairs(support.dtypes) do
      local x = numpy.sample(dtype, { 5, 7 })
      local rows, columns = x:nonzero()
      numpy.assert_same(rows, "np.nonzero(x)[0] + 1", { x = x })
      numpy.assert_same(columns, "np.nonzero(x)[1] + 1", { x = x })
    end
    for _, layout in ipairs(numpy.layouts) do
      for _, shape in ipairs { { 1 }, { 0, 3 }, { 4096 }, { 4097 }, { 3, 70, 61 } } do
        local x = numpy.sample_view("bool", shape, "edges", layout)
        local positions = { x:nonzero() }
        assert.equal(#shape, #positions)
        for axis, along in ipairs(positions) do
          numpy.assert_same(along, "np.nonzero(x)[axis - 1] + 1", { x = x, axis = axis })
        end
      end
    end
  end)

  it("finds a few among many, none, and any byte that is not 0", function()
    local bytes = cuda.zeros(20000, "uint8")
    assert.same({ 0 }, bytes:view("bool"):nonzero().shape)
    bytes[4096], bytes[16385], bytes[20000] = 2, 128, 1
    assert.same({ 4096, 16385, 20000 }, bytes:view("bool"):nonzero():totable())
  end)
end)
