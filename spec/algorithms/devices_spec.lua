local cuda = require "cuda"
local support = require "spec.support"

describe("the algorithms", function()
  it("take pinned and managed memory", function()
    for _, memory in ipairs { "pinned", "managed" } do
      local x = cuda.array({ 3.0, 1, 2 }, "float64", { memory = memory })
      local out = cuda.empty(1, "float64", { memory = memory })
      assert.are.same({ 3, 4, 6 }, x:cumsum():totable())
      assert.are.same({ 1, 2, 3 }, x:take(x:argsort()):totable())
      assert.are.equal(14, x:matmul(x, { out = out })[1])
    end
  end)

  support.it_on_cpu("run where their operands are, and refuse another device's", function()
    support.run_well([[
      local x, other = cuda.random(1, { device = 1 }):uniform(3), cuda.random(1):uniform(3)
      assert(x:bytes() == other:bytes())
      local product = x:reshape { 1, 3 }:matmul(x)
      for _, result in ipairs { x, x:cumsum(), x:sort(), x:take { 1 }, product } do
        assert(result.device.ordinal == 1)
      end
      assert(select(2, pcall(x.matmul, x, other)):find("cannot read"))
      assert(select(2, pcall(x.take, x, other:argsort())):find("cannot read"))
      assert(select(2, pcall(x.matmul, x, x, { out = other:slice(1, 1) })):find("cannot write"))
    ]], { LUACUDA_CPU_DEVICES = "2" })
  end)

  support.it_on_cpu("run where 'out' is when their operands are tied to no device", function()
    support.run_well([[
      local x = cuda.array({ 1.0, 2, 3 }, "float64", { memory = "pinned" })
      local out = cuda.empty(1, "float64", { device = 1 })
      assert(x:matmul(x, { out = out })[1] == 14)
      assert(x:sum({ out = out })[1] == 6)
    ]], { LUACUDA_CPU_DEVICES = "2" })
  end)

  support.it_on_cpu("raise when temporary memory runs out, and keep none of it", function()
    support.run_well([[
      local x = cuda.zeros(6 << 20, "float32")
      assert(select(2, pcall(x.sort, x)):find("OUT_OF_MEMORY"))
      collectgarbage()
      cuda.device():trim()
      assert(cuda.device():memory_info().used == x.nbytes)
    ]], { LUACUDA_CPU_MEMORY = "64M" })
  end)
end)
