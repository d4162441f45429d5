local cuda = require "cuda"
local fusing = require "spec.fusing.support"
local support = require "spec.support"

local input, loads = fusing.input, fusing.loads

fusing.prepare(_ENV)

describe("nothing is compiled for", function()
  it("new numbers", function()
    local x = input()
    local function run(n) return ((x * n + 1 / n):clip(-n, n) - n // 2):sum() end
    run(1.5)
    assert.are.equal(0, loads(function()
      for n = 2.5, 30 do run(n) end
    end))
  end)

  it("new sizes, once each form of kernel has come", function()
    local stock = input(1 << 14)
    local function run(size)
      local x = stock:slice(1, size)
      return (x * x + 1)[1], (x * 2):max()
    end
    assert.is_true(loads(function()
      for size = 10, #stock, 131 do run(size) end
    end) <= 14)
    assert.are.equal(0, loads(function()
      for size = 11, #stock, 137 do run(size) end
    end))
  end)

  it("small expressions that never repeat", function()
    local x = input(16)
    local function run(choices)
      local y = x
      for bit = 0, 7 do y = choices >> bit & 1 == 0 and y + 1 or y * 2 end
      return y[1]
    end
    fusing.tune("plain")
    run(1)
    fusing.tune("usual")
    assert.are.equal(0, loads(function()
      for choices = 0, 255 do run(choices) end
    end))
  end)
end)

-- For a new process: `launches(x)` runs an expression of three steps.
local PRELUDE = [[
  local function launches(x)
    local profile, y = cuda.profile(function() return (x * 2 + 1):abs() end)
    assert(y[1] == 3)
    return #profile.operations
  end
  local function eventually(holds)
    local deadline = cuda.clock() + 120
    while not holds() do
      assert(cuda.clock() < deadline, "no fused kernel came")
      os.execute("sleep 0.02")
    end
  end
]]

local function run_with_new_cache(...)
  local folder <close> = support.temporary_folder()
  for _, source in ipairs { ... } do
    support.run_well(PRELUDE .. source, { LUACUDA_CACHE_DIR = folder.path .. "/cache" })
  end
end

describe("the plain kernels do the work while the fused one is compiled", function()
  it("for an expression that has come a few times, which a new process has at once", function()
    run_with_new_cache([[
      local x = cuda.array({ 1 }, "float32")
      for _ = 1, 3 do assert(launches(x) == 3) end
      eventually(function() return launches(x) == 1 end)
    ]], [[
      assert(launches(cuda.array({ 1 }, "float32")) == 1)
    ]])
  end)

  it("for a large one that has come once", function()
    run_with_new_cache [[
      local function entries()
        local listing <close> = io.popen('find "$LUACUDA_CACHE_DIR" -type f -size +0 | wc -l')
        return listing:read("n")
      end
      local tune, x = cuda._require("cuda.native").tune_fusing, cuda.ones(4096, "float32")
      tune("plain", 1024)
      launches(x)
      local before = entries()
      tune("usual", 1024)
      assert(launches(x) == 3)
      eventually(function() return entries() > before end)
    ]]
  end)
end)

describe("each operator is a kernel of its own", function()
  local SCRIPT = [[
    local x = cuda.ones(4, "float32")
    local profile = cuda.profile(function()
      for _ = 1, 20 do assert((x * 2 + 1):sum() == 12) end
    end)
    assert(#profile.operations == 3)
    for _, row in ipairs(profile.operations) do assert(row.calls == 20, row.name) end
    assert(cuda.graph(function() return x * 2 + 1 end).node_count == 2)
  ]]
  it("with LUACUDA_FUSE=0", function() support.run_well(SCRIPT, { LUACUDA_FUSE = "0" }) end)
  it("with LUACUDA_SYNC=1", function() support.run_well(SCRIPT, { LUACUDA_SYNC = "1" }) end)
end)

describe("a loop that adds to its result", function()
  local BODIES = {
    ["one step"] = { 1, function(sum, x) return sum + x end },
    ["five steps"] = { 2, function(sum, x) return (sum * 1 + x * 3 - x):abs() end },
    ["a reduction"] = { 1, function(sum, x) return sum + x:max { keepdims = true } end },
  }
  for name, body in pairs(BODIES) do
    it(("stops compiling, and keeps its memory flat, with %s a round"):format(name), function()
      local gain, step = table.unpack(body)
      local x, sum = cuda.ones(32, "float32"), cuda.zeros(32, "float32")
      local function run(rounds)
        for _ = 1, rounds do sum = step(sum, x) end
      end
      local function held()
        collectgarbage()
        cuda.synchronize()
        return cuda.device():memory_info().used
      end
      fusing.tune("wait")
      run(500)
      -- The profile's end queues the last piece of the chain, which may be of any length.
      assert.is_true(loads(function() run(500) end) <= 3)
      local before = held()
      assert.is_true(loads(function() run(5000) end) <= 3)
      assert.is_true(held() <= before + 4 * x.nbytes)
      assert.are.equal(6000 * gain, sum[32])
    end)
  end
end)
