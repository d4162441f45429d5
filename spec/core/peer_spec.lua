local cuda = require "cuda"
local remote = require "spec.remote"
local support = require "spec.support"

local raises, it_on_devices = support.raises, remote.it_on_devices

local function add_kernel()
  return cuda.kernel [[
    __global__ void add(int *y, const int *x, int n) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] += x[i];
    }]]
end

local function on(device, values, options)
  options = options or {}
  options.device = device
  return cuda.array(values, "int32", options)
end

-- Each makes a {2, 3, 4} view, and returns the buffer behind it too.
local LAYOUTS = {
  contiguous = function(new) return new { 2, 3, 4 } end,
  pitched = function(new) return new({ 2, 3, 4 }, true) end,
  box = function(new)
    local x = new { 3, 5, 6 }
    return x:slice(2, 3):slice(2, 4, 2):slice(2, 5, 3), x
  end,
  stepped = function(new)
    local x = new { 2, 3, 4, 2 }
    return x:select(4, 2), x
  end,
  transposed = function(new) return new({ 4, 3, 2 }):transpose() end,
  reversed = function(new)
    local x = new { 24 }
    return cuda.wrap(x.ptr + 23 * 4, { 2, 3, 4 }, "int32", { strides = { -12, -4, -1 } }), x
  end,
}

local function total(values)
  if type(values) == "number" then return values end
  local sum = 0
  for _, value in ipairs(values) do sum = sum + total(value) end
  return sum
end

local function copy_every_layout(from, to, streams)
  local values, turn = {}, 0
  for i = 1, 2 do
    values[i] = {}
    for j = 1, 3 do values[i][j] = { 100 * i + 10 * j, -i, j, 1000 * i * j } end
  end
  local function maker(device, memory)
    return function(shape, pitched)
      return cuda.zeros(shape, "int32", { device = device, memory = memory, pitched = pitched })
    end
  end
  local kinds = {
    { "device", "device" }, { "device", "pinned" }, { "pinned", "device" }, { "device", "managed" },
    { "managed", "device" },
  }
  for _, kind in ipairs(kinds) do
    for source_name, make_source in pairs(LAYOUTS) do
      local source = make_source(maker(from, kind[1]))
      source:copy_from(values)
      for target_name, make_target in pairs(LAYOUTS) do
        for _, stream in ipairs(streams) do
          turn = turn + 1
          local target, whole = make_target(maker(to, kind[2]))
          target:copy_from(source, { stream = stream or nil })
          local case = ("%s %s to %s %s"):format(source_name, kind[1], target_name, kind[2])
          assert.are.same(values, target:totable(), case)
          assert.are.equal(total(values), total((whole or target):totable()), case)
        end
      end
    end
  end
  assert.are.equal(5 * 36 * #streams, turn)
end

describe("a copy between devices", function()
  for _, access in ipairs { "no", "one-way", "two-way" } do
    it_on_devices("is right for every layout with " .. access .. " access", function(a, b, c)
      if access ~= "no" then a:enable_peer_access(b) end
      if access == "two-way" then b:enable_peer_access(a) end
      copy_every_layout(a, b, { false, a.upload_stream, c.stream })
      if access == "one-way" then copy_every_layout(b, a, { false, b.stream }) end
    end)
  end

  it_on_devices("is recorded in a graph only with peer access", function(a, b)
    local x, y = on(a, { 1 }), on(b, { 2 })
    local function record() return cuda.graph(function() x:copy_from(y) end) end
    raises(function() record() end, "cuda.device(0):enable_peer_access(1)")
    a:enable_peer_access(b)
    local graph = record()
    y:fill(3)
    graph:launch()
    assert.are.equal(3, x[1])
  end)

  it_on_devices("takes a clone to the other device, and its memory with it", function(a, b)
    local y = on(a, { { 1, 2 }, { 3, 4 } }):transpose():clone { device = b }
    assert.are.equal(b, y.device)
    assert.are.same({ { 1, 3 }, { 2, 4 } }, y:totable())
    collectgarbage()
    assert.are.same({ 0, 16 }, { a:memory_info().used, b:memory_info().used })
  end)
end)

describe("work on several devices", function()
  it_on_devices("gives the results of running in the order written", function(a, b, c)
    local add, devices, streams, buffers, model = add_kernel(), { a, b, c }, {}, {}, {}
    a:enable_peer_access(b)
    b:enable_peer_access(c)
    for i = 1, 6 do
      local device = devices[i % 3 + 1]
      streams[i], buffers[i], model[i] = cuda.stream { device = device }, on(device, { i }), i
    end
    local function reaches(stream, i)
      local home = buffers[i].device
      return stream.device == home or stream.device:peers()[1] == home
    end
    math.randomseed(4)
    for step = 1, 1500 do
      local i, j, stream, action = math.random(6), math.random(6), streams[math.random(6)],
        math.random(10)
      if action <= 4 and i ~= j and reaches(stream, i) and reaches(stream, j) then
        add:launch({ threads = 1, stream = stream }, buffers[i], buffers[j], 1)
        model[i] = string.unpack("i4", string.pack("I4", (model[i] + model[j]) & 0xffffffff))
      elseif action <= 6 then
        buffers[i]:copy_from(buffers[j], { stream = stream })
        model[i] = model[j]
      elseif action == 7 then
        buffers[i]:copy_from({ step }, { stream = stream })
        model[i] = step
      elseif action == 8 then
        local old <close> = buffers[i]
        buffers[i] = old:clone { device = stream.device }
      elseif action == 9 and step % 4 == 0 then
        assert.are.equal(model[i], buffers[i][1], "step " .. step)
      end
    end
    for i = 1, 6 do assert.are.equal(model[i], buffers[i][1]) end
  end)

  it_on_devices("runs a kernel where its stream is, with that device's variables", function(a, b)
    local count = cuda.kernel "__device__ int n; __global__ void count(int *x) { *x = ++n; }"
    local twice = cuda.kernel(function(y) y[1] = 2 * y[1] end)
    local x, y = on(a, { 0 }), on(b, { 0 })
    count:launch({ grid = 1, block = 1 }, x)
    for _ = 1, 3 do count:launch({ grid = 1, block = 1, stream = b.stream }, y) end
    twice:launch({ grid = 1, block = 1 }, x)
    twice:launch({ grid = 1, block = 1, stream = b.stream }, y)
    assert.are.same({ 2, 6 }, { x[1], y[1] })
    local _ <close> = cuda.use(b)
    assert.are.equal(3, count:module():global("n", "int32")[1])
  end)

  it_on_devices("lets a stream wait for another device's event", function(a, b)
    local x, event = on(a, { 0 }, { memory = "pinned" }), cuda.event { device = a }
    local poke = cuda.kernel [[
      __global__ void poke(size_t x, int digit) { *(int *)x = *(int *)x * 10 + digit; }]]
    poke:launch({ grid = 1, block = 1, stream = a.stream }, x.ptr, 1)
    b.stream:wait(event:record(a.stream))
    poke:launch({ grid = 1, block = 1, stream = b.stream }, x.ptr, 2)
    b:synchronize()
    assert.are.equal(12, x[1])
  end)

  it_on_devices("goes on when one of them is reset", function(a, b)
    local x, y = on(a, { 1, 2 }), on(b, { 10, 20 })
    a:enable_peer_access(b)
    add_kernel():launch(2, x, y, 2)
    local graph = cuda.graph(function() x:copy_from(y) end)
    b:reset()
    assert.are.same({ 11, 22 }, x:totable())
    assert.are.same({}, a:peers())
    raises(function() graph:launch() end, "reset")
    a:enable_peer_access(b)
    add_kernel():launch(2, x, on(b, { 1, 1 }), 2)
    assert.are.same({ 12, 23 }, x:totable())
  end)
end)

describe("peer access", function()
  it_on_devices("opens old and new buffers to kernels, one way, until it ends", function(a, b, c)
    local add, x = add_kernel(), on(a, { 0 })
    local pooled, plain = on(b, { 1 }), on(b, { 10 }, { shareable = true })
    raises(function() add:launch(1, x, pooled, 1) end, "#2", "device 1")
    for round = 1, 2 do
      a:enable_peer_access(b)
      a:enable_peer_access(1)
      assert.are.same({ { b }, {} }, { a:peers(), b:peers() })
      for _, y in ipairs { pooled, plain, on(b, { 100 }) } do add:launch(1, x, y, 1) end
      raises(function() add:launch({ threads = 1, stream = b.stream }, x, x, 1) end, "device 0")
      raises(function() add:launch(1, x, on(c, { 0 }), 1) end, "device 2")
      a:disable_peer_access(b)
      a:disable_peer_access(b)
      assert.are.equal(111 * round, x[1])
      raises(function() add:launch(1, x, pooled, 1) end, "device 1")
    end
  end)

  it_on_devices("cannot be taken from under a graph", function(a, b)
    local add, x, y = add_kernel(), on(a, { 1 }), on(b, { 10 })
    a:enable_peer_access(b)
    local across = cuda.graph(function() add:launch(1, x, y, 1) end)
    local within = cuda.graph(function() add:launch(1, x, x, 1) end)
    across:launch()
    raises(function() cuda.graph(function() a:disable_peer_access(b) end) end, "being recorded")
    a:disable_peer_access(b)
    raises(function() across:launch() end, "peer access has been disabled")
    within:launch()
    assert.are.equal(22, x[1])
  end)

  it_on_devices("is between two different devices", function(a, b)
    assert.are.same({ true, false }, { a:can_access_peer(b), a:can_access_peer(a) })
    assert.are.equal(1, a:peer_attribute(b, "access_supported"))
    raises(function() a:enable_peer_access(a) end, "not its own peer")
    raises(function() a:peer_attribute(b, "performance_rnak") end, "'performance_rank'")
    raises(function() a.stream:copy_attributes(b.stream) end, "on device 1")
    raises(function() a.stream:set_l2_window(on(b, { 1 })) end, "on device 1")
  end)

  it_on_devices("is not needed to wrap a pointer, or to use managed memory", function(a, b)
    local y, managed = on(b, { 5 }), on(a, { 1 }, { memory = "managed" })
    assert.are.equal(b, cuda.pointer_attributes(y.ptr).device)
    local wrapped = cuda.wrap(y.ptr, 1, "int32")
    add_kernel():launch({ threads = 1, stream = b.stream }, managed:prefetch(b), wrapped, 1)
    assert.are.same({ b, 6 }, { wrapped.device, managed[1] })
  end)
end)
