local cuda = require "cuda"
local support = require "spec.compiler.support"

local function list(count, fn)
  local items = {}
  for index = 1, count do items[index] = fn(index) end
  return items
end

describe("a launch of a Lua kernel", function()
  local count = cuda.kernel(function(out)
    cuda.atomic_add(out, 1, 1)
    cuda.threadfence()
    out[2], out[3], out[4] = cuda.global_size()
  end)

  local function counted(kernel, configuration)
    local out = cuda.zeros(4, "int32")
    kernel:launch(configuration, out)
    return out:totable()
  end

  it("runs the threads that it asks for, and global_size agrees", function()
    for configuration, expected in pairs {
      [0] = { 0, 0, 0, 0 }, [1] = { 1, 1, 1, 1 }, [1000] = { 1000, 1000, 1, 1 },
      [{ threads = 70, block = 64 }] = { 70, 70, 1, 1 },
      [{ threads = 5, block = { 4, 4 } }] = { 5, 5, 1, 1 },
      [{ threads = { 33, 9 } }] = { 297, 33, 9, 1 },
      [{ threads = { 3, 5, 7 } }] = { 105, 3, 5, 7 },
      [{ grid = { 2, 3 }, block = { 5, 1, 2 } }] = { 60, 10, 3, 2 },
    } do
      assert.are.same(expected, counted(count, configuration))
    end
  end)

  it("runs whole blocks of threads that work together", function()
    for _, call in ipairs {
      "syncthreads()", "syncwarp()", "shuffle(1, 1)", "vote_any(true)", "shared(1, 'int32')",
      "thread_index()", "block_index()", "block_dim()", "grid_dim()", "lane_index()",
    } do
      local kernel = cuda.kernel(support.load(([[
        local function helper() cuda.%s end
        return function(out)
          cuda.atomic_add(out, 1, 1)
          out[2] = cuda.global_size()
          helper()
        end]]):format(call)))
      assert.are.same({ 128, 128, 0, 0 }, counted(kernel, { threads = 70, block = 64 }))
    end
  end)

  it("needs no guard, and still raises for a thread that has no element", function()
    local m = cuda.zeros({ 3, 5 }, "int32")
    local number = cuda.kernel(function()
      local column, row = cuda.global_index()
      m[row][column] = 10 * row + column
    end)
    number:launch { threads = { 5, 2 } }
    assert.are.same({ { 11, 12, 13, 14, 15 }, { 21, 22, 23, 24, 25 }, { 0, 0, 0, 0, 0 } },
      m:totable())
    number:launch { threads = { 6, 3 } }
    assert.matches("index 6 is out of range 1..5", support.error_of(cuda.synchronize), 1, true)
    number:launch { threads = { 5, 4 } }
    assert.matches("index 4 is out of range 1..3", support.error_of(cuda.synchronize), 1, true)
  end)

  it("visits each element once in a loop that strides by global_size, with no checks", function()
    local x = cuda.zeros(1000, "int32")
    cuda.kernel(function()
      for i = cuda.global_index(), #x, cuda.global_size() do cuda.atomic_add(x, i, i) end
    end, { checks = false }):launch(7)
    assert.are.same(list(1000, function(i) return i end), x:totable())
  end)
end)

describe("a value shuffled from a lane that has ended or never existed", function()
  local function run(block, body)
    local x = cuda.zeros(32, "int32")
    cuda.kernel(support.load([[return function(x)
      local lane = cuda.lane_index()
      if lane > 5 then return end
      ]] .. body .. " end")):launch({ grid = 1, block = block }, x)
    cuda.synchronize()
    return x:slice(1, 5):totable()
  end

  for _, body in ipairs {
    "x[lane] = cuda.shuffle(lane, 6)",
    "x[lane] = cuda.shuffle_xor(lane, 1) * 0",
    "x[lane] = cuda.shuffle_up(cuda.shuffle_down(lane, 2), 1)",
    "x[lane] = cuda.shuffle(1, cuda.shuffle_down(0, 1) & 1 | 1)",
    "if cuda.shuffle_down(lane > 0, 1) then x[1] = 1 end",
    "local _ = x[cuda.shuffle_down(lane, 1)]",
    "cuda.atomic_add(x, 1, cuda.shuffle_down(lane, 1))",
    "cuda.vote_any(cuda.shuffle_down(true, 1))",
    "local s = -3 for bit = 4, 0, -1 do s = math.max(s, cuda.shuffle_down(s, 1 << bit)) end "
      .. "if lane == 1 then x[1] = s end",
  } do
    it("fails a check where it is used: " .. body, function()
      for _, block in ipairs { 5, 32 } do
        assert.matches("^test:4: a value was shuffled from a lane that has ended or never existed",
          support.error_of(run, block, body))
      end
    end)
  end

  it("can be discarded, also after arithmetic", function()
    for _, block in ipairs { 5, 32 } do
      assert.are.same({ 15, 14, 12, 9, 5 }, run(block, [[
        local s = lane
        for bit = 0, 4 do
          local other = cuda.shuffle_down(s, 1 << bit)
          if lane + (1 << bit) <= 5 then s = s + other end
        end
        x[lane] = s]]))
      assert.are.same({ 10, 0, 0, 0, 0 }, run(block, [[
        local s = 0
        for _ = 1, lane do s = s + cuda.float32(1) end
        for bit = 1, 0, -1 do s = s + cuda.shuffle_down(s, 1 << bit) end
        if lane == 1 then x[1] = s end]]))
    end
  end)
end)

describe("the threads of a Lua kernel", function()
  it("know where they are, from 1", function()
    local out = cuda.zeros({ 4, 6, 8, 6 }, "int32")
    local function pack(x, y, z) return x * 100 + y * 10 + z end
    cuda.kernel(function()
      local x, y, z = cuda.global_index()
      local mine = out[z][y][x]
      mine[1], mine[2] = pack(cuda.thread_index()), pack(cuda.block_index())
      mine[3], mine[4], mine[5] = pack(cuda.block_dim()), pack(cuda.grid_dim()), cuda.lane_index()
      mine[6] = pack(cuda.global_size())
    end):launch { grid = { 2, 2, 1 }, block = { 4, 3, 4 } }
    assert.are.same({ 111, 111, 434, 221, 1, 864 }, out[1][1][1]:totable())
    assert.are.same({ 324, 221, 434, 221, (3 * 12 + 1 * 4 + 2) % 32 + 1, 864 },
      out[4][5][7]:totable())
  end)

  it("share arrays within a block, and keep local ones apart", function()
    local x = cuda.array(list(128, function(i) return i end), "int32")
    cuda.kernel(function()
      local t, i = cuda.thread_index(), cuda.global_index()
      local now, later = cuda.shared(64, x.dtype), cuda.shared(64, x.dtype)
      local own = cuda.local_array({ 2, 3 }, "int16")
      own[2][t % 3 + 1], now[t] = i, x[i]
      for step = 0, 5 do
        cuda.syncthreads()
        later[t] = now[t] + (t > 1 << step and now[t - (1 << step)] or 0)
        now, later = later, now
      end
      x[i] = now[t] * 1000 + own[2][t % 3 + 1]
    end):launch { grid = 2, block = 64 }
    assert.are.same(list(128, function(i)
      local first = i > 64 and 65 or 1
      return (first + i) * (i - first + 1) // 2 * 1000 + i
    end), x:totable())
  end)

  it("shuffle and vote within a warp", function()
    local out = cuda.zeros({ 8, 32 }, "float64")
    cuda.kernel(function(big)
      local lane = cuda.lane_index()
      out[1][lane] = cuda.shuffle(lane * 2, 33 - lane)
      out[2][lane] = cuda.shuffle_up(lane + big, 3)
      out[3][lane] = cuda.shuffle_down(lane / 4, 2)
      out[4][lane] = cuda.shuffle_xor(cuda.float32(lane), 1)
      out[5][lane] = cuda.shuffle(lane == 5, 5) and 1 or 0
      out[6][lane] = (cuda.vote_all(lane > 0) and 1 or 0) + (cuda.vote_all(lane > 1) and 2 or 0)
      out[7][lane] = (cuda.vote_any(lane > 31) and 1 or 0) + (cuda.vote_any(lane > 32) and 2 or 0)
      cuda.syncwarp()
      out[8][lane] = cuda.vote_ballot(lane % 2 == 0)
    end):launch({ grid = 1, block = 32 }, 1 << 40)
    for lane, got in ipairs(out:transpose():totable()) do
      assert.are.same({ (33 - lane) * 2, (lane > 3 and lane - 3 or lane) + (1 << 40),
        (lane <= 30 and lane + 2 or lane) / 4, (lane - 1 ~ 1) + 1, 1, 1, 1, 0xaaaaaaaa }, got)
    end
  end)

  for _, dtype in ipairs { "int32", "uint32", "int64", "uint64", "float32", "float64" } do
    it(("update %s elements atomically"):format(dtype), function()
      local m = cuda.array({ { 0, 9000, 50, 50 }, { 0, 0, 0, 0 } }, dtype)
      local old = cuda.zeros(100, dtype)
      cuda.kernel(function()
        local i = cuda.global_index()
        local in_block = cuda.shared(1, m.dtype)
        if cuda.thread_index() == 1 then in_block[1] = 0 end
        cuda.syncthreads()
        old[i] = cuda.atomic_add(m[1], 1, 1)
        cuda.atomic_sub(m[1], 2, i)
        cuda.atomic_min(m[1], 3, i + 2)
        cuda.atomic_max(m[1], 4, i + 2)
        cuda.atomic_add(m[2], 1, cuda.atomic_exchange(m[2], 2, 7))
        if cuda.atomic_compare_exchange(m[2], 3, 0, 5) == 0 then cuda.atomic_add(in_block, 1, 1) end
        cuda.threadfence()
        cuda.syncthreads()
        if cuda.thread_index() == 1 then cuda.atomic_add(m[2], 4, in_block[1]) end
      end):launch { grid = 2, block = 50 }
      assert.are.same({ { 100, 9000 - 5050, 3, 102 }, { 99 * 7, 7, 5, 1 } }, m:totable())
      local tickets = old:totable()
      table.sort(tickets)
      assert.are.same(list(100, function(i) return i - 1 end), tickets)
    end)
  end

  it("combine bits atomically", function()
    local x = cuda.array({ -1, 0, 0 }, "int64")
    cuda.kernel(function()
      local bit = 1 << cuda.global_index()
      cuda.atomic_and(x, 1, ~bit)
      cuda.atomic_or(x, 2, bit)
      cuda.atomic_xor(x, 3, bit | 1)
    end):launch { grid = 1, block = 41 }
    local bits = (1 << 42) - 2
    assert.are.same({ ~bits, bits, bits | 1 }, x:totable())
  end)
end)
