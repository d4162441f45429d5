local cuda = require "cuda"
local numpy = require "spec.numpy"

local SPECIAL = { 0.0, -0.0, 1, -1, 4, -4, math.huge, -math.huge, 0 / 0 }

-- Both signs of the dtype's limits, and of the bases whose powers lie to either side of those.
local EXTREMES = [[
info = np.finfo(dtype)
limits = np.array([info.smallest_subnormal, info.tiny, info.max], np.longdouble)
roots = limits ** (1 / np.longdouble(n))
bases = np.concatenate([limits, np.outer(roots, [0.7, 0.99, 1.01, 1.4]).ravel()])
np.concatenate([bases, -bases]).astype(dtype)]]

local TRUTH = "np.power(x.astype(np.longdouble), np.longdouble(n)).astype(x.dtype)"

for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64" } do
  describe("an everyday power of " .. dtype .. " agrees with NumPy, also at the edges:", function()
    for _, exponent in ipairs { 3, 4, -2, 1.5, -0.5, -1.5 } do
      it("x ^ " .. exponent, function()
        local special = cuda.array(SPECIAL, dtype)
        numpy.assert_same(special ^ exponent, "np.power(x, x.dtype.type(n))",
          { x = special, n = exponent })
        local wide = dtype == "bfloat16" and "float32" or dtype
        local extremes = numpy.eval(EXTREMES, { dtype = wide, n = exponent }):astype(dtype)
        local ordinary = numpy.sample(dtype, 2000, "finite")
        for _, x in ipairs { extremes, ordinary, numpy.sample(dtype, 2000) } do
          numpy.assert_same(x ^ exponent, TRUTH, { x = x, n = exponent }, { ulps = 4 })
        end
      end)
    end
  end)
end
