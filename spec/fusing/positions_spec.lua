-- A range that is never stored, in each kind of kernel and through each kind of view.

local cuda = require "cuda"
local numpy = require "spec.numpy"

local native = cuda._require "cuda.native"

local CASES = {
  { "r[{ { -3, 2, -7 } }] * 2", "r[-3:0:-7] * 2" },
  { "r:reshape({ 40, 48 }):transpose() + x:transpose()", "r.reshape(40, 48).T + x.T" },
  { "r:reshape({ 40, 48 }):transpose():slice(2, 47) + 1", "r.reshape(40, 48).T[1:47] + 1" },
  { "r:slice(9, 56) * x", "r[8:56] * x" },
  { "(r:slice(1, 40):expand_dims(2) * x):sum { axis = 1 }", "(r[:40, None] * x).sum(0)" },
  { "(r:slice(3, 50) * x):argmax { axis = 2 }", "(r[2:50] * x).argmax(1) + 1" },
  { "(r:slice(2, 49) * x):cumsum()", "(r[1:49] * x).cumsum(1)" },
  { "r:slice(2) - r:slice(1, -2)", "r[1:] - r[:-1]" },
}

describe("a range", function()
  after_each(function() native.tune_fusing("usual") end)

  for _, setting in ipairs { { "wait" }, { "wait", 64 }, { "plain" } } do
    it(("has its values with fusing at %s"):format(table.concat(setting, " ")), function()
      math.randomseed(1)
      native.tune_fusing(table.unpack(setting))
      local x = numpy.sample("int32", { 40, 48 }, "few")
      for _, case in ipairs(CASES) do
        local scope = { x = x, r = cuda.range(-5, 1914) }
        local python = ("(lambda r: %s)(np.arange(-5, 1915))"):format(case[2])
        numpy.assert_same(load("return " .. case[1], case[1], "t", scope)(), python, { x = x })
      end
    end)
  end

  it("takes no memory for what a view leaves out, and counts beyond 32 bits", function()
    native.tune_fusing("wait")
    local far = cuda.range(1, 1 << 44)[{ { 5, -1, 1 << 42 } }] + 0
    assert.are.same({ 5, (1 << 42) + 5, (2 << 42) + 5, (3 << 42) + 5 }, far:totable())
  end)
end)
