local cuda = require "cuda"
local support = require "spec.compiler.support"

-- Launches a body that starts on line 2 with `x`, four int32 zeros, and `n`; returns its error.
local function failure(body, n, config, options)
  local x = cuda.zeros(4, "int32")
  local kernel = cuda.kernel(support.load("return function(x, n)\n" .. body .. "\nend"), options)
  kernel:launch(config or support.ONE_THREAD, x, n)
  return support.error_of(cuda.synchronize), x
end

local function lua_says(fn) return support.error_of(fn):match(": (.*)") end

local function device_is_usable()
  assert.are.same({ 3 }, support.results("int32", 1, function(out, i) out[i] = 3 end, 1))
end

describe("a failed check in a Lua kernel", function()
  for _, case in ipairs {
    { "x[n] = 1", 5, "index 5 is out of range 1..4" },
    { "x[n] = 1", 0, "index 0 is out of range 1..4" },
    { "x[n] = 1", (1 << 32) + 1, "index 4294967297 is out of range 1..4" },
    { "local _ = x[n]", -1, "index -1 is out of range 1..4" },
    { "cuda.shared(2, 'int32')[n] = 1", 3, "index 3 is out of range 1..2" },
    { "x[1] = x.shape[n]", 2, "index 2 is out of range 1..1" },
    { "cuda.atomic_add(x, n, 1)", 9, "index 9 is out of range 1..4" },
    { "x[1] = 1 // n", 0, lua_says(function() return 1 // 0 end) },
    { "x[1] = 1 % n", 0, lua_says(function() return 1 % 0 end) },
    { "x[1] = n", 1 << 31, "value 2147483648 does not fit in int32" },
    { "x[1] = n", 2.5, "value 2.5 does not fit in int32" },
    { "x[1] = math.floor(n)", math.huge, "number inf has no integer representation" },
    { "x[1] = n | 1", 1e100, "number 1e+100 has no integer representation" },
    { "for i = 1, 2, n do x[i] = 1 end", 0, "'for' step is zero" },
    { "x[1] = cuda.shuffle(1, n)", 0, "bad argument #2 to 'shuffle' (0 is out of range 1..32)" },
    { "assert(n > 0)", 0, "assertion failed!" },
    { "assert(n > 0, '100%d: ' .. n .. ', ' .. n / 1 .. tostring(n < 0))", -3,
      "100%d: -3, -3.0true" },
    { "if n > 0 then error('é \"$1\"\\n') end", 1, 'é "$1"\n' },
  } do
    it(("raises with its line and values: %s, n = %s"):format(case[1], case[2]), function()
      local expected = "test:2: " .. case[3] .. " (thread 1 of block 1, launched at "
      assert.are.equal(expected, failure(case[1], case[2]):sub(1, #expected))
    end)
  end

  it("starts with the kernel's line, and ends with the thread and the launch", function()
    local body = "local i, j = cuda.global_index()\nx[i == 3 and j == 4 and n or 1] = 1"
    local message = failure(body, 7, { grid = { 2, 2 }, block = { 2, 2 } })
    assert.matches("^test:3: index 7 is out of range 1%.%.4 %(thread {1, 2} of block {2, 2}, "
      .. "launched at [%w_/.]*errors_spec.lua:%d+%)$", message)
  end)

  it("points at the caller for an error of level 2", function()
    local kernel = cuda.kernel(support.load [[
      local function check(n) if n < 0 then error("negative", 2) end end
      return function(n)
        check(n)
      end]])
    kernel:launch(1, -1)
    assert.matches("^test:3: negative", support.error_of(cuda.synchronize))
  end)

  it("raises once, however many threads and launches fail, and keeps what was written", function()
    local x = cuda.zeros(4, "int32")
    local kernel = cuda.kernel(function(n)
      x[1] = 1
      x[n] = 2
      x[2] = 3
    end)
    kernel:launch(1000, 5)
    kernel:launch(1000, 6)
    assert.matches("index 5", support.error_of(cuda.synchronize))
    cuda.synchronize()
    assert.are.same({ 1, 0, 0, 0 }, x:totable())
    kernel:launch(1, 7)
    assert.matches("index 7", support.error_of(cuda.synchronize))
  end)

  it("raises at a read, a stream's wait or a poll, also after the kernel is gone", function()
    local x, stream = cuda.zeros(4, "int32"), cuda.stream()
    for _, ask in ipairs {
      function() return x[1] end,
      function() return x:totable() end,
      function() stream:synchronize() end,
      function() stream:record():synchronize() end,
      function() repeat until stream:query() cuda.poll() end,
    } do
      do
        local kernel <close> = cuda.kernel(function(n) x[n] = 1 end)
        kernel:launch({ threads = 1, stream = stream }, 5)
      end
      assert.matches("index 5 is out of range", support.error_of(ask))
    end
  end)

  it("raises at a poll without waiting for other work, and still only once", function()
    local x, stream = cuda.zeros(4, "int32"), cuda.stream()
    local kernel = cuda.kernel(function(n) x[n] = 1 end)
    kernel:launch(1, 1)
    cuda.synchronize()
    do
      kernel:launch({ threads = 1, stream = stream }, 5)
      local gate <close> = require("spec.support").gate(stream)
      kernel:launch({ threads = 1, stream = stream }, 6)
      assert.matches("index 5", support.error_of(function()
        repeat cuda.poll() until stream:query()
      end))
      cuda.poll()
      gate:open()
    end
    kernel:launch(1, 7)
    assert.matches("index 7", support.error_of(cuda.synchronize))
  end)

  it("raises at each replay of a graph", function()
    local x, where = cuda.zeros(4, "int32"), cuda.array({ 5 }, "int32")
    local graph = cuda.graph(function() cuda.kernel(function() x[where[1]] = 1 end):launch(1) end)
    for index = 5, 6 do
      where[1] = index
      graph:launch()
      assert.matches("index " .. index, support.error_of(cuda.synchronize))
    end
    where[1] = 4
    graph:launch()
    assert.are.equal(1, x[4])
  end)

  it("raises when the script ends, if nothing waited", function()
    local output, status = require("spec.support").run [[
      local kernel = cuda.kernel(function(x) x[9] = 1 end)
      kernel:launch(1, cuda.zeros(2))]]
    assert.matches("script.lua:1: index 9 is out of range 1%.%.2 .*launched at .*script.lua:2%)",
      output)
    assert.are_not.equal(0, status)
  end)

  local BLOCKS = { grid = 4, block = 128 }

  it("leaves no thread waiting at a barrier", function()
    local message, x = failure([[
      local i = cuda.global_index()
      local _ = x[i == 70 and n or 1]
      cuda.syncthreads()
      cuda.atomic_add(x, 2, 1)
      cuda.syncthreads()]], 5, BLOCKS)
    assert.matches("^test:3: index 5 .*thread 70 of block 1", message)
    assert.are.equal(511, x[2])
    device_is_usable()
  end)

  it("leaves no lane waiting at a shuffle", function()
    local message, x = failure([[
      local sum, i = 0, cuda.global_index()
      for bit = 0, 4 do
        sum = sum + cuda.shuffle_xor(x[i == 200 and bit == 2 and n or 1], 1 << bit)
      end
      cuda.atomic_add(x, 2, 1)
      x[3] = sum & 0]], 5, BLOCKS)
    assert.matches("^test:4: index 5 .*thread 72 of block 2", message)
    assert.are.equal(511, x[2])
    device_is_usable()
  end)

  -- Failed threads meet where the error is reported, and the CUDA compiler may have them wait there
  -- for the rest of their warp.
  for _, meeting in ipairs { "cuda.syncthreads()", "sum = sum + cuda.shuffle_down(sum, 1)" } do
    it(("leaves nobody waiting when lanes fail at different checks around %s"):format(meeting),
      function()
        local message, x = failure([[
          local t, sum = cuda.thread_index(), 0
          for round = 1, #x * 5 do
            sum = sum + x[t == 3 and round == 2 and n or 1]
            ]] .. meeting .. [[

            sum = sum + x[t == 9 and round == 4 and n + 1 or 3] + 7 // (t * 100 + round - 1107)
            ]] .. meeting .. [[

          end
          cuda.atomic_add(x, 2, 1)
          x[4] = sum & 1]], 5, BLOCKS)
        assert.matches("^test:4: index 5 .*thread 3 of", message)
        assert.are.equal(4 * 125, x[2])
        device_is_usable()
      end)
  end

  it("ends a loop that waits for the stopped thread's atomic", function()
    local message = failure([[
      if cuda.thread_index() == 40 then
        for i = 1, n do x[i] = 0 end
        cuda.atomic_exchange(x, 1, 1)
      end
      while cuda.atomic_add(x, 1, 0) == 0 do end]], 5, BLOCKS)
    assert.matches("^test:3: index 5", message)
    device_is_usable()
  end)

  it("ends a loop that waits for a shared flag behind a barrier", function()
    local message = failure([[
      local done = cuda.shared(1, "bool")
      done[1] = false
      repeat
        cuda.syncthreads()
        if cuda.thread_index() == 3 then done[n] = true end
        cuda.syncthreads()
      until done[1] ]], 2, BLOCKS)
    assert.matches("^test:6: index 2", message)
    device_is_usable()
  end)

  it("cuts short no loop of another launch", function()
    local count, stream = cuda.zeros(1, "int32"), cuda.stream()
    local counter = cuda.kernel(function(i) repeat until cuda.atomic_add(count, i, 1) == 999 end)
    cuda.kernel(function() error("first") end):launch { threads = 1, stream = stream }
    cuda.stream():wait(stream)
    counter:launch({ grid = 1, block = 1, stream = stream }, 1)
    assert.matches("first", support.error_of(cuda.synchronize))
    assert.are.equal(1000, count[1])
  end)

  it("is left out with checks = false, but an assert is not", function()
    local message, x = failure("x[1] = n\nassert(n < 0)", (1 << 32) + 5, nil, { checks = false })
    assert.matches("^test:3: assertion failed", message)
    assert.are.equal(5, x[1])
  end)
end)
