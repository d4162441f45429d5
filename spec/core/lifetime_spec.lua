local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises
local device = cuda.device()
local MEBIBYTE = 1 << 20

local function used()
  collectgarbage()
  collectgarbage()
  cuda.synchronize()
  local info = device:memory_info()
  return info.used + info.pinned
end

describe("closing", function()
  it("is idempotent, and the handle raises afterwards", function()
    local handles = {
      buffer = { cuda.zeros(1), "totable" },
      stream = { cuda.stream(), "query" },
      event = { cuda.event(), "query" },
      graph = { cuda.graph(function() end), "launch" },
      device = { cuda.device(), "trim" },
    }
    for name, case in pairs(handles) do
      do
        local handle <close> = case[1]
        handle:close()
      end
      raises(function() case[1][case[2]](case[1]) end, "attempt to use a closed " .. name)
      assert.matches("closed", tostring(case[1]))
    end
    device = cuda.device()
  end)

  for _, memory in ipairs { "device", "pinned", "managed" } do
    it("frees " .. memory .. " memory now, and ends its views", function()
      local before = used()
      local owner = cuda.zeros({ 2, MEBIBYTE }, "int8", { memory = memory })
      local view = owner[1]:slice(1, 2)
      assert.equal(before + 2 * MEBIBYTE, used())
      owner:close()
      local info = device:memory_info()
      assert.equal(before, info.used + info.pinned)
      raises(function() return view[1] end, "closed buffer")
      raises(function() return view.shape end, "closed buffer")
    end)
  end

  it("a view ends only that view", function()
    local owner = cuda.array { { 1, 2 } }
    local row = owner[1]
    local part = row:slice(2)
    row:close()
    assert.same({ 2 }, part:totable())
    assert.same({ { 1, 2 } }, owner:totable())
  end)
end)

describe("the collector", function()
  it("keeps an owner for its view, and frees it after", function()
    local before = used()
    do
      local view = cuda.full(MEBIBYTE, 3, "int8"):slice(5, 5)
      assert.equal(before + MEBIBYTE, used())
      assert.equal(3, view[1])
    end
    assert.equal(before, used())
  end)

  for _, mode in ipairs { "incremental", "generational" } do
    it(
      "is paced in "
        .. mode
        .. " mode: ten times the device's memory passes through a small part of it",
      function()
        local peak = support.run_well(
          ([[
        collectgarbage(%q)
        local device, peak = cuda.device(), 0
        for i = 1, 10 * device.total_memory >> 24 do
          cuda.empty(1 << 24, "uint8")[1] = 1
          if i %% 7 == 0 then peak = math.max(peak, device:memory_info().reserved) end
        end
        print(peak / math.min(2 << 30, 0.75 * device.total_memory))]]):format(mode),
          { LUACUDA_CPU_MEMORY = "128M" }
        )
        assert.is_true(tonumber(peak) < 1, peak)
      end
    )
  end

  -- The old table dies only in a full collection. `drop` goes on until memory was freed so often.
  local function run_with_old_garbage(script)
    return support.run_well([[
      collectgarbage("generational")
      local device = cuda.device()
      local size = math.min(device.total_memory // 16, 1 << 28)
      local function drop(rounds)
        for _ = 1, rounds do
          repeat
            local used = device:memory_info().used
            cuda.empty(size, "uint8")
          until device:memory_info().used <= used
        end
      end
      local old = setmetatable({}, { __gc = function() print "full" end })
      drop(3)
      collectgarbage()
      old = nil ]] .. script, { LUACUDA_CPU_MEMORY = "32M" })
  end

  it("frees temporaries in generational mode without walking the old heap each time", function()
    assert.equal("end\nfull\n", run_with_old_garbage "drop(20) print 'end'")
  end)

  it("frees old garbage too in such a loop", function()
    assert.equal("full\nend\n", run_with_old_garbage "drop(200) print 'end'")
  end)

  it("does not let such a loop put off Lua's major collections", function()
    local output = run_with_old_garbage [[
      local live, most = {}, 0
      for round = 1, 100 do
        live[round % 4] = ("x"):rep(collectgarbage("count") * 100 // 1)
        drop(1)
        most = math.max(most, collectgarbage("count"))
      end
      print(most < 1000)]]
    assert.equal("full\ntrue\n", output)
  end)

  it("keeps the heap bounded in a loop that makes only handles", function()
    local output = support.run_well [[
      local x, last = cuda.empty(4), nil
      local function run()
        local most = 0
        for _ = 1, 300000 do last, most = x:slice(1, 2), math.max(most, collectgarbage("count")) end
        return most < 10000
      end
      print(collectgarbage("incremental") and run(), collectgarbage("generational") and run())]]
    assert.are.equal("true\ttrue\n", output)
  end)

  it("is paced for pinned memory too, even beside a large heap", function()
    local peak = support.run_well [[
      local peak, heap = 0, ("x"):rep(16 << 20)
      for _ = 1, 18 do
        cuda.empty(64 << 20, "uint8", { memory = "pinned" })
        peak = math.max(peak, cuda.device():memory_info().pinned)
      end
      print(peak)]]
    assert.is_true(tonumber(peak) < 1 << 30, peak)
  end)

  it("is still paced after an allocation has failed", function()
    local peak = support.run_well [[
      local peak = 0
      collectgarbage("incremental", 1000)
      assert(select(2, pcall(cuda.empty, 1 << 50, "uint8")):find("out of device memory"))
      for _ = 1, 24 do
        cuda.empty(64 << 20, "uint8")
        peak = math.max(peak, cuda.device():memory_info().used)
      end
      print(peak)]]
    assert.is_true(tonumber(peak) < 1 << 30, peak)
  end)

  it("runs only when memory runs out, if the host has stopped it", function()
    local output = support.run_well(
      [[
      collectgarbage "stop"
      setmetatable({}, { __gc = function() print "collected" end })
      for i = 1, 20 do
        cuda.empty(8 << 20, "uint8")
        if i == 6 then print "six" end
      end]],
      { LUACUDA_DEVICE = "cpu", LUACUDA_CPU_MEMORY = "64M" }
    )
    assert.equal("six\ncollected\n", output)
  end)
end)

describe("running out of memory", function()
  it("gives the bytes asked for, held and free, and leaves the device usable", function()
    local kept, asked = cuda.full(1000, 1, "uint8"), 2 * device.total_memory
    local message = raises(
      function() cuda.empty(asked, "uint8") end,
      "CUDA_ERROR_OUT_OF_MEMORY",
      "asked for " .. asked
    )
    assert.matches("holds %d+ bytes on device 0, where %d+ of %d+ are free", message)
    raises(function() cuda.empty(1 << 62, "uint8") end, "out of device memory")
    raises(
      function() cuda.empty(1 << 50, "uint8", { memory = "pinned" }) end,
      "out of pinned memory"
    )
    assert.equal(1, kept:clone()[1000])
  end)

  it("ends with a trim, which gives back what the pool kept", function()
    cuda.zeros(256 * MEBIBYTE, "uint8"):close()
    used()
    device:trim()
    assert.is_true(device:memory_info().reserved <= 64 * MEBIBYTE)
  end)
end)

describe("the end of a Lua state", function()
  it("closes what a finalizer makes, and refuses calls after that", function()
    -- The command has opened its own copy of the library, so this loads a second, later one.
    local output = support.run_well [[
      late = setmetatable({}, { __gc = function()
        print(pcall(cuda.zeros, 1))
        print(pcall(function() return made[1] end))
      end })
      cuda = package.loadlib(os.getenv("LUACUDA_BUILD") .. "/cuda.so", "luaopen_cuda")()
      early = setmetatable({}, { __gc = function() made = cuda.array { 7 } print(made[1]) end })]]
    assert.matches("^7\nfalse\t.*shut down.*\nfalse\t.*closed buffer", output)
  end)
end)
