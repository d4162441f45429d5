local cuda = require "cuda"
local fusing = require "spec.fusing.support"
local hosts = require "spec.embed.support"
local numpy = require "spec.numpy"
local support = require "spec.support"

local input, queues, same = fusing.input, fusing.queues, numpy.assert_same
local SIDE, SIZE = 64, fusing.SIZE

local module = cuda.module [[
  __global__ void set(float *x) { x[threadIdx.x] = 9; }
  __global__ void set_at(unsigned long long address) { ((float *)address)[threadIdx.x] = 9; }]]
local set, set_at = module:kernel("set"), module:kernel("set_at")
local set_in_lua = cuda.kernel(function(x) x[cuda.global_index()] = 9 end)
local FOUR = { grid = 1, block = 4 }

fusing.prepare(_ENV)

local function square(x) return x:reshape { SIDE, SIDE } end

-- Each makes, of a buffer and another like it, a write to the first; NumPy's is beside it.
local WRITES = {
  ["a copy of a buffer"] = { "x[:] = y",
    function(x, y) return function() x:copy_from(y) end end },
  ["a copy of a string"] = { "x[:] = 0",
    function(x) return function() x:copy_from(("\0"):rep(x.nbytes)) end end },
  ["a copy of an expression"] = { "x[:] = y + 2 * x",
    function(x, y) return function() x:copy_from(y + 2 * x) end end },
  ["an assigned expression"] = { "x[:] = y - x / 2",
    function(x, y) return function() x:assign(y - x / 2) end end },
  ["an assigned function"] = { "x += y",
    function(x, y) return function() x:assign(function(a, b) return a + b end, x, y) end end },
  ["an expression assigned to half"] = { "x[:2048] = x[:2048] * 2 + 1", function(x)
    local half = x:slice(1, SIZE // 2)
    return function() half:assign(half * 2 + 1) end
  end },
  ["a fill"] = { "x[:] = 9", function(x) return function() x:fill(9) end end },
  ["a store of an element"] = { "x[2] = 9", function(x) return function() x[3] = 9 end end },
  ["a store of a row"] = { "x[64:128] = y[:64] + 1",
    function(x, y) return function() square(x)[2] = square(y)[1] + 1 end end },
  ["a kernel"] = { "x[:4] = 9", function(x) return function() set:launch(FOUR, x) end end },
  ["a Lua kernel"] = { "x[:4] = 9", function(x) return function() set_in_lua:launch(4, x) end end },
  ["a reduction's `out`"] = { "x[:] = y + 1", function(x, y)
    return function() (y + 1):reshape({ SIZE, 1 }):sum { axis = 2, out = x } end
  end },
  ["a product's `out`"] = { "x[:] = (y.reshape(64, 64) @ y.reshape(64, 64)).ravel()", function(x, y)
    return function() square(y):matmul(square(y), { out = square(x) }) end
  end },
  ["a copy of a texture array"] = { "x[:] = y", function(x, y)
    local array = cuda.texture_array(y)
    return function() array:copy_to(x) end
  end },
  ["a graph's replay"] = { "x += y", function(x, y)
    local graph = cuda.graph(function() x:assign(x + y) end)
    return function() graph:launch() end
  end },
}

local function launches(fn) return #fusing.work(fn) end

for name, case in pairs(WRITES) do
  local statement, make = table.unpack(case)

  describe(name, function()
    it("leaves the old value to the results that read it", function()
      for _, large in ipairs { fusing.LARGE, 1 << 20 } do
        fusing.tune("wait", large)
        local x, y = input(), input()
        local old, write = { x = x:clone(), y = y }, make(x, y)
        local passed, of_view = fusing.passed_through(x * 2), fusing.passed_through(-x:slice(2))
        local unused = x - 1
        write()
        same(passed, "x * 2", old)
        same(of_view, "-x[1:]", old)
        same(unused, "x - 1", old)
        same(x, "x", { x = numpy.eval(("x = x.copy(); %s; x"):format(statement), old) })
      end
    end)

    -- The launches of ten rounds that read the buffer and write it, beyond the two by themselves.
    local function extra_launches()
      local x, y = input(), input()
      local write = make(x, y)
      -- In a coroutine: a metamethod's caller keeps alive whatever was left in its registers.
      local function read() coroutine.wrap(function() (x * 2 + y):abs():max() end)() end
      local apart = launches(read)
      collectgarbage()
      apart = apart + launches(write)
      return launches(function()
        for _ = 1, 10 do
          read()
          write()
        end
      end) - 10 * apart
    end

    -- A major collection in the middle of a round leaves its temporaries too old for a minor one.
    it("seldom costs a copy for the dead results that read a large buffer", function()
      assert.is_true(extra_launches() <= 2)
    end)

    it("costs at most a launch more for those that read a small one", function()
      fusing.tune("wait")
      assert.is_true(extra_launches() <= 10)
    end)
  end)
end

describe("an expression that is written", function()
  it("is computed in its target, with no memory of its own", function()
    local x, out = input(), input()
    for _, method in ipairs { "copy_from", "assign" } do
      local function write() out[method](out, x * 2 + 1) end
      queues({ "fused: multiply, add" }, write)
      assert.are.equal(0, fusing.growth(write))
    end
    same(out, "x * 2 + 1", { x = x })
  end)

  it("is one kernel each round, and no copy, where it reads its target", function()
    for _, large in ipairs { fusing.LARGE, 1 << 20 } do
      fusing.tune("wait", large)
      local p, r = input(), input()
      local old = { p = p:clone(), r = r }
      for _ = 1, 3 do
        queues({ "fused: multiply, add" }, function() p:copy_from(r + 2 * p) end)
      end
      same(p, "7 * r + 8 * p", old)
    end
  end)

  it("keeps its own value when its target is written again", function()
    local x = input()
    local old, result = { x = x:clone() }, x * 2 + 1
    x:copy_from(result)
    x:fill(0)
    same(result, "x * 2 + 1", old)
  end)

  it("is one kernel and a copy of the border alone, for a stencil in place", function()
    local u = input { SIDE, SIDE }
    local old, row = { u = u:clone() }, u[2]:slice(1, 8)
    local function shifted(down, right)
      return u:slice(2 + down, -2 + down):slice(2 + right, -2 + right, 2)
    end
    local profile = cuda.profile(function()
      shifted(0, 0):assign(shifted(-1, 0) + shifted(1, 0) - shifted(0, -1) - shifted(0, 1))
    end)
    local kernels, copied = 0, 0
    for _, entry in ipairs(profile.operations) do
      if entry.name ~= "copy" then kernels = kernels + entry.calls end
      copied = copied + entry.bytes
    end
    assert.are.equal(1, kernels)
    assert.is_true(copied <= 4 * SIDE * 4, copied)
    local new = numpy.eval("v = u.copy()\n"
      .. "v[1:-1, 1:-1] = u[:-2, 1:-1] + u[2:, 1:-1] - u[1:-1, :-2] - u[1:-1, 2:]\nv", old)
    same(u, "v", { v = new })
    same(row, "v[1, :8]", { v = new })
  end)

  it("stays at its address once that is known", function()
    local x = input()
    local address = x.ptr
    x:copy_from(x * 2 + 1)
    x:slice(2):assign(x:slice(1, -2) * 2)
    assert.are.equal(address, x.ptr)
  end)
end)

describe("memory that others can write", function()
  local function made_with(options)
    return function() return cuda.empty(SIZE, "float32", options) end
  end
  local KINDS = {
    ["it is pinned"] = made_with { memory = "pinned" },
    ["it is managed"] = made_with { memory = "managed" },
    ["it can be shared"] = made_with { shareable = true },
    ["its address is known"] = function()
      local x = input()
      return x, x.ptr
    end,
    ["a view's address is known"] = function()
      local x = input()
      return x, x:slice(9).ptr
    end,
    ["it is wrapped"] = function()
      local owner = input()
      return cuda.wrap(owner.ptr, SIZE, "float32"), owner
    end,
  }

  local function write_unseen(address)
    cuda.synchronize()
    set_at:launch(FOUR, address)
    cuda.synchronize()
  end

  for name, make in pairs(KINDS) do
    it("is read at once, by the first step alone, where " .. name, function()
      local x, owner = make()
      x:fill(1)
      local doubled = queues({ "fused: add, sum", "multiply" },
        function() return fusing.passed_through(x * 2) end)
      write_unseen(x.ptr)
      assert.are.same({ 9, 2 }, { x[1], doubled:max() }, owner)
    end)
  end

  hosts.cases(_ENV, "exposure")

  it("is left to no result that read it before its address was taken", function()
    local x = cuda.ones(SIZE, "float32")
    local passed, unused = fusing.passed_through(x * 2), x + 2
    write_unseen(x.ptr)
    assert.are.same({ 9, 2, 3 }, { x[1], passed:max(), unused:max() })
  end)

  it("can be a result that was put off", function()
    local doubled = cuda.ones(SIZE, "float32") * 2
    local later = fusing.passed_through(doubled + 1)
    write_unseen(doubled.ptr)
    assert.are.same({ 9, 2, 3 }, { doubled[1], doubled[5], later:max() })
  end)
end)

describe("closing", function()
  local function used()
    collectgarbage()
    cuda.synchronize()
    return cuda.device():memory_info().used
  end

  it("an input leaves its value to the results, and its memory goes with the last", function()
    local before, x = used(), cuda.ones(SIZE, "float32")
    local passed, unused = fusing.passed_through(x * 2), x + 2
    x:close()
    cuda.zeros(SIZE, "float32"):close()
    assert.are.same({ 2, 3 }, { passed[1], unused[1] })
    assert.are.equal(before + 2 * 4 * SIZE, used())
  end)

  it("an input frees it at once if only garbage reads it", function()
    local before, x = used(), cuda.ones(SIZE, "float32")
    fusing.passed_through(x * 2)
    x:close()
    assert.are.equal(before, used())
  end)

  it("a result closes its views, and leaves what was made of it", function()
    local x = input()
    local doubled = x * 2
    local view, later = doubled:slice(2), doubled + 1
    doubled:close()
    support.raises(function() return doubled + 1 end, "closed")
    support.raises(function() return view + 1 end, "closed")
    same(later, "x * 2 + 1", { x = x })
  end)

  it("temporaries as they go does not part their kernel", function()
    local x = input()
    queues({ "fused: multiply, add, abs" }, function()
      local doubled <close> = x * 2
      local sum <close> = doubled + 1
      return sum:abs()
    end)
  end)
end)
