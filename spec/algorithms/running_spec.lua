local numpy = require "spec.numpy"
local support = require "spec.support"
local sweep = require "spec.array.sweep"

-- Long enough for several blocks, and for a radix sort.
local LONG = { 2, 2 * 8192 + 3 }

local function with_each(name, always, check)
  sweep.run(name, always, 1, sweep.product(support.dtypes), check)
end

describe("on long rows,", function()
  it("cummin and cummax give NumPy's values", function()
    with_each("extremes", { { "int16" }, { "float32" } }, function(dtype)
      local x = numpy.sample(dtype, LONG, "finite")
      if dtype:find("float") then x[2][9000] = 0 / 0 end
      numpy.assert_same(x:cummin(), "np.minimum.accumulate(x, 1)", { x = x }, { ulps = 0 })
      numpy.assert_same(x:cummax(), "np.maximum.accumulate(x, 1)", { x = x }, { ulps = 0 })
    end)
  end)

  it("cumulative_prod wraps integers around as NumPy does", function()
    math.randomseed(1)
    local x = numpy.sample("int32", LONG) | 1
    numpy.assert_same(x:cumulative_prod(), "np.cumprod(x, 1)", { x = x })
  end)

  it("a descending sort puts NaNs first, and keeps equal elements in order", function()
    with_each("descending", { { "float32" }, { "bool" } }, function(dtype)
      local x, options = numpy.sample(dtype, { 5000 }), { descending = true }
      numpy.assert_same(x:sort(options), "np.sort(x)[::-1]", { x = x }, { ulps = 0 })
      numpy.assert_same(x:argsort(options), "falling(x, 0) + 1", { x = x })
    end)
  end)
end)
