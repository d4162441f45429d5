local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

local add = cuda.kernel [[
  __global__ void add(int *target, const int *source, int amount) {
    if (threadIdx.x == 0) *target += *source + amount;
  }]]

local function cell(value) return cuda.array({ value }, "int32") end

describe("a graph", function()
  it("runs nothing until it is launched, and everything each time", function()
    local x, one, amount = cell(0), cell(1), 10
    local graph, first, second = cuda.graph(function()
      add:launch(1, x, one, amount)
      add:launch(1, x, one, 0)
      return "a", "b"
    end)
    assert.same({ 0, "a", "b", 2 }, { x[1], first, second, graph.node_count })
    amount = 1000
    graph:launch()
    one[1] = 2
    graph:launch(cuda.stream())
    assert.equal(12 + 14, x[1])
  end)

  it("forks and joins the streams that it uses", function()
    local a, b, sum, left, right = cell(1), cell(2), cell(0), cuda.stream(), cuda.stream()
    local graph = cuda.graph(function()
      add:launch({ threads = 1, stream = left }, a, a, 0)
      add:launch({ threads = 1, stream = right }, b, b, 0)
      add:launch(1, sum, a, 0)
      right:wait(cuda.device().stream:record())
      add:launch({ threads = 1, stream = right }, sum, b, 0)
      add:launch({ threads = 1, stream = cuda.stream() }, a, sum, 0)
    end)
    graph:launch()
    assert.same({ 8, 4, 6 }, { a[1], b[1], sum[1] })
  end)

  it("survives allocations, frees, collections and a first compile while it records", function()
    local total = cell(0)
    local graph, made = cuda.graph(function()
      local uploaded = cuda.array({ 5 }, "int32")
      local triple =
        cuda.kernel(("__global__ void triple(int *x) { *x *= 3; } // %d"):format(os.time()))
      triple:launch({ grid = 1, block = 1 }, uploaded)
      add:launch(1, total, uploaded, 0)
      triple:close()
      for _, memory in ipairs { "device", "pinned", "managed" } do
        cuda.empty(1000, nil, { memory = memory }):close()
      end
      uploaded:close()
      collectgarbage()
      return total:clone()
    end)
    collectgarbage()
    cuda.full(1, -1, "int32")
    graph:launch()
    graph:launch()
    assert.same({ 30, 30 }, { total[1], made[1] })
  end)

  it("holds its buffers until it is closed and its replays are done", function()
    collectgarbage()
    local device, out = cuda.device(), cell(0)
    cuda.synchronize()
    local used = device:memory_info().used
    local big = cuda.full(1 << 18, 4, "int32")
    local graph = cuda.graph(function() add:launch(1, out, big, 0) end)
    big:close()
    assert.equal(used + (1 << 20), device:memory_info().used)
    graph:launch()
    graph:close()
    assert.equal(used, device:memory_info().used)
    assert.equal(4, out[1])
  end)

  it("can be empty", function()
    local graph = cuda.graph(function() end)
    graph:launch()
    assert.equal(0, graph.node_count)
  end)

  it("records an external event on each replay", function()
    local x, start, stop = cell(0), cuda.event(), cuda.event()
    local graph = cuda.graph(function()
      start:record(nil, { external = true })
      add:launch(1, x, x, 1)
      stop:record(nil, { external = true })
    end)
    graph:launch()
    assert.equal(1, x[1])
    assert.is_true(stop:elapsed_ms(start) > 0)
  end)
end)

describe("a recording", function()
  local x, stream, outside, graph
  setup(function()
    x, stream = cell(0), cuda.stream()
    outside = stream:record()
    graph = cuda.graph(function() end)
  end)

  local mistakes = {
    ["read a buffer"] = function() return x[1] end,
    ["cannot wait while"] = function() cuda.synchronize() end,
    ["cannot query"] = function() stream:query() end,
    ["add a callback"] = function() stream:callback(print) end,
    ["cannot poll"] = function() cuda.poll() end,
    ["from outside"] = function() stream:wait(outside) end,
    ["already being recorded"] = function() cuda.graph(print) end,
    ["cannot launch a graph"] = function() graph:launch() end,
    ["my own error"] = function() error("my own error") end,
  }
  for message, mistake in pairs(mistakes) do
    it(("that fails with '%s' leaves every stream usable"):format(message), function()
      x:fill(1)
      raises(function()
        cuda.graph(function()
          add:launch({ threads = 1, stream = stream }, x, x, 100)
          mistake()
        end)
      end, message)
      add:launch({ threads = 1, stream = stream }, x, x, 1)
      assert.equal(3, x[1])
    end)
  end

  it("ends at a yield", function()
    local ok, message = coroutine.resume(coroutine.create(cuda.graph), coroutine.yield)
    assert.is_false(ok)
    assert.matches("yield", message)
    assert.equal(7, x:fill(7)[1])
  end)

  it("refuses to rebind a variable whose old buffer it reads", function()
    local value, state = cell(1), { field = cell(1) }
    local function step() value = value:clone() end
    raises(function()
      cuda.graph(function() step() end)
    end, "rebinds 'value'", "value:assign")
    raises(function()
      cuda.graph(function()
        local old <close> = state.field
        state.field = old:clone()
      end)
    end, "rebinds 'field'")
  end)

  it("refuses an odd number of swaps, whether or not the kernel's pointers are const", function()
    local front, back = cell(0), cell(0)
    local next_value = cuda.kernel "__global__ void f(int *from, int *to) { *to = *from + 1; }"
    local function step()
      next_value:launch({ grid = 1, block = 1 }, front, back)
      front, back = back, front
    end
    raises(function() cuda.graph(step) end, "rebinds 'front'")
    local pair = cuda.graph(function()
      step()
      step()
    end)
    pair:launch()
    pair:launch()
    assert.equal(4, front[1])
  end)

  it("sees a rebinding deep in a table, behind a metatable, or with its table", function()
    local model, hidden, state = { layers = { { weights = cell(1) } } }, cell(1), { x = cell(1) }
    local object = setmetatable({}, { __index = { step = function() hidden = hidden:clone() end } })
    for name, fn in pairs {
      weights = function() model.layers[1].weights = model.layers[1].weights:clone() end,
      hidden = function() object:step() end,
      x = function() state = { x = state.x:clone() } end,
    } do
      raises(function() cuda.graph(fn) end, ("rebinds '%s'"):format(name))
    end
  end)

  it("refuses to advance a number, wherever that is kept", function()
    local t, model, list, state = 0, { a = { b = { steps = 1.5 } } }, { 7 }, { round = 1 }
    local keyed, queue = { [{ key = 1 }] = true }, { 1 }
    local clock = setmetatable({}, { __index = { ticks = 0 } })
    local globals = { frame = 0 }
    for message, fn in pairs {
      ["'t' from 0 to 1"] = function() t = t + 1 end,
      ["'steps' from 1.5 to 3.0"] = function() model.a.b.steps = model.a.b.steps * 2 end,
      ["an entry of a table from 7 to 6"] = function() list[1] = list[1] - 1 end,
      ["an entry of a table from 1 to nil"] = function() x:fill(table.remove(queue)) end,
      ["'round' from 1 to 2"] = function() state = { round = state.round + 1 } end,
      ["'key' from 1 to 0"] = function() next(keyed).key = 0 end,
      ["'ticks' from 0 to 1"] = function() getmetatable(clock).__index.ticks = 1 end,
      ["'frame' from 0 to 1"] = load("frame = frame + 1", "step", "t", globals),
    } do
      raises(function() cuda.graph(fn) end, "changes " .. message)
    end
  end)

  it("refuses to advance a number that it inherits", function()
    local object = setmetatable({}, { __index = { steps = 0 } })
    local function step() object.steps = object.steps + 1 end
    raises(function() cuda.graph(step) end, "changes 'steps' from 0 to 1")
  end)

  it("refuses to replace a number by a buffer", function()
    local total = 0
    local function step() total = total + x end
    raises(function() cuda.graph(step) end, "changes 'total' from 0 to a buffer", "total:assign")
  end)

  it("refuses to turn over a boolean that it reads", function()
    local is_odd, has_run = false, false
    raises(function() cuda.graph(function() is_odd = not is_odd end) end, "changes 'is_odd'")
    cuda.graph(function() has_run = true end)
    assert.is_true(has_run)
  end)

  it("may replace a number that nothing in its reach reads", function()
    local result, steps = 0, 0
    cuda.graph(function() result, steps = cell(3):clone(), 10 end):launch()
    assert.same({ 3, 10 }, { result[1], steps })
    local function next_step() return steps + 1 end
    raises(function() cuda.graph(function() steps = next_step() end) end, "from 10 to 11")
  end)

  it("may use numbers of its own, add entries, and leave numbers as it found them", function()
    local side, cache, undefined = 1, {}, 0 / 0
    local counting = cuda.graph(function()
      local count = 0
      for _ = 1, 2 do count, side = count + 1, 3 - side end
      cache.count, undefined = count, undefined + 1
      x:fill(cache.count)
    end)
    counting:launch()
    assert.equal(2, x[1])
  end)

  it("sees a change among and behind any number of entries", function()
    local data, chain = {}, { weights = cell(1) }
    for i = 1, 300000 do data[i] = i end
    for _ = 1, 100000 do chain = { chain } end
    local function find_last()
      local link = chain
      while link[1] do link = link[1] end
      return link
    end
    raises(function() cuda.graph(function() data[299999] = 0 end) end, "from 299999 to 0")
    raises(function()
      cuda.graph(function() find_last().weights = find_last().weights + data[1] end)
    end, "rebinds 'weights'")
  end)

  it("may rebind a variable whose old buffer it does not use", function()
    local input, scratch = cell(4), cell(0)
    cuda
      .graph(function()
        scratch = input:clone()
        add:launch(1, scratch, input, 0)
      end)
      :launch()
    assert.equal(8, scratch[1])
  end)

  it("keeps its events to itself", function()
    local _, event = cuda.graph(function() return stream:record() end)
    raises(function() event:synchronize() end, "inside a graph")
    event:record():synchronize()
  end)
end)
