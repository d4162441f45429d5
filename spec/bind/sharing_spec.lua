local cuda = require "cuda"
local remote = require "spec.remote"
local support = require "spec.support"

local raises = support.raises
local SHAREABLE = { shareable = true }

local function open_descriptors()
  local count = 0
  for _ in require("lfs").dir("/proc/self/fd") do count = count + 1 end
  return count
end

describe("a sharing handle", function()
  local handle = cuda.zeros({ 3, 0, 2 }, "float16", SHAREABLE):share { read_only = true }

  it("is one word that carries dtype and shape, however it was saved", function()
    assert.matches("^[%w:]+$", handle)
    for _, text in ipairs { handle, "\xEF\xBB\xBF" .. handle .. "\r\n", " " .. handle .. "\n" } do
      local x = cuda.open_shared(text)
      assert.are.same({ "float16", { 3, 0, 2 }, true }, { x.dtype, x.shape, x.read_only })
    end
  end)

  it("is refused with any character changed, lost or added", function()
    for i = 1, #handle do
      local before, other = handle:sub(1, i - 1), handle:sub(i, i) == "0" and "1" or "0"
      local changed = before .. other .. handle:sub(i + 1)
      for _, text in ipairs { changed, before, handle .. before .. 0 } do
        local ok, message = pcall(cuda.open_shared, text)
        assert(not ok and message:find("sharing handle"), text)
      end
    end
    raises(function() cuda.open_shared(handle:sub(1, -3)) end, "damaged or cut short")
    raises(function() cuda.open_shared("hello") end, "no sharing handle")
    raises(function() cuda.open_shared(42) end, "string expected")
  end)

  it("is given only for shareable memory, and not while a graph is recorded", function()
    for _, memory in ipairs { "device", "pinned", "managed" } do
      raises(function() cuda.zeros(4, "int8", { memory = memory }):share() end, "shareable = true")
    end
    local x = cuda.zeros(4, "int8", SHAREABLE)
    raises(function() cuda.graph(function() x:share() end) end, "cannot share")
  end)

  support.it_on_cpu("needs a GPU", function()
    raises(function() cuda.zeros(4, "int8", SHAREABLE):share() end, "needs a GPU")
  end)
end)

describe("two processes", function()
  support.it_on_gpu("read and write the same strided view", function()
    local _ <close> = cuda.full(100, 9, "int32", SHAREABLE) -- the driver packs small ones together
    local x <close> = cuda.array({ { 1, 2, 3 }, { 4, 5, 6 } }, "int32", SHAREABLE)
    remote.call(function(handle)
      local y = cuda.open_shared(handle)
      assert.are.equal("int32", y.dtype)
      assert.are.same({ { 2, 5 }, { 3, 6 } }, y:totable())
      y[2]:fill(0)
    end, x:slice(2, 3, 2):transpose():share())
    assert.are.same({ { 1, 2, 0 }, { 4, 5, 0 } }, x:totable())
  end)

  support.it_on_gpu("can open a buffer twice, and again after closing it", function()
    local exporter <close> = remote.start(function()
      local handle = cuda.full(1 << 22, 5, "int32", SHAREABLE):share()
      collectgarbage()
      return handle
    end)
    local x, y = cuda.open_shared(exporter.value), cuda.open_shared(exporter.value)
    x:copy_from(cuda.full(1 << 22, 6, "int32"), { stream = cuda.stream() })
    x:close()
    assert.are.equal(6, y[1 << 22])
    y:close()
    cuda.synchronize()
    local z <close> = cuda.open_shared(exporter.value)
    assert.are.equal(6, z[1])
  end)

  support.it_on_gpu("keep to a read-only handle", function()
    local x <close> = cuda.full(4, 1, "int32", SHAREABLE)
    remote.call(function(handle)
      raises(function() cuda.open_shared(handle):fill(2) end, "read-only")
    end, x:share { read_only = true })
  end)

  support.it_on_gpu("get an error for a handle of their own, or of a process that ended", function()
    local x <close> = cuda.zeros(4, "int32", SHAREABLE)
    local stale = remote.call(function() print(cuda.zeros(4, "int32", SHAREABLE):share()) end)
    for _, handle in ipairs { x:share(), stale } do
      raises(function() cuda.open_shared(handle) end, "another process", "CUDA_ERROR_")
    end
    assert.are.equal(0, x[1])
  end)
end)

describe("an import", function()
  it("of a descriptor that is closed, or is something else, raises and leaks nothing", function()
    cuda.zeros(1):totable()
    local before = open_descriptors()
    local cause = support.on_cpu and "needs a GPU" or "CUDA_ERROR_"
    raises(function() cuda.external_memory(9999, 4096) end, "descriptor 9999", "Bad file")
    raises(function() cuda.external_semaphore(9999) end, "descriptor 9999", "Bad file")
    raises(function() cuda.external_memory(0, 4096) end, "descriptor 0 as 4096 bytes", cause)
    raises(function() cuda.external_semaphore(0) end, "binary semaphore", cause)
    raises(function() cuda.external_memory(0, 0) end, "at least 1")
    assert.are.equal(before, open_descriptors())
  end)
end)

describe("Vulkan", function()
  local COUNT = 1 << 22

  -- Two halves of one Vulkan buffer, and a function that has Vulkan copy the first to the second.
  local function halves(vulkan, dedicated)
    local descriptor, size, buffer = vulkan.memory(8 * COUNT, dedicated)
    local memory <close> = cuda.external_memory(descriptor, size, { dedicated = dedicated })
    assert.is_true(vulkan.close(descriptor))
    return memory:buffer(COUNT, "int32"), memory:buffer(COUNT, "int32", { offset = 4 * COUNT }),
      function(...) vulkan.copy(buffer, 0, 4 * COUNT, 4 * COUNT, ...) end
  end

  local function semaphore(vulkan, timeline)
    local descriptor, theirs = vulkan.semaphore(timeline)
    local ours = cuda.external_semaphore(descriptor, { timeline = timeline })
    assert.is_true(vulkan.close(descriptor))
    return ours, theirs
  end

  remote.it_with_vulkan("takes turns with streams through binary semaphores", function(vulkan)
    local input, output, copy = halves(vulkan, true)
    local ready, their_ready = semaphore(vulkan)
    local done, their_done = semaphore(vulkan)
    local streams = { cuda.stream(), cuda.stream(), cuda.stream() }
    for round = 1, 20 do
      input:copy_from(cuda.full(COUNT, round, "int32"), { stream = streams[1] })
      ready:signal(nil, { stream = streams[2] })
      copy(their_ready, 0, their_done, 0)
      done:wait(nil, { stream = streams[3] })
      assert.are.same({ round, round }, { output[COUNT], output[1] })
    end
    raises(function() ready:signal(1) end, "takes no value")
  end)

  remote.it_with_vulkan("holds up work on its memory until a timeline arrives", function(vulkan)
    local input, output, copy = halves(vulkan, false)
    local timeline, theirs = semaphore(vulkan, true)
    local own, result = cuda.array { 5 }, cuda.zeros(COUNT, "int32")
    input:fill(7)
    output:fill(0)
    timeline:signal(1)
    assert.are.same({ 5, 0 }, { own[1], output[1] })
    cuda.synchronize()
    assert.are.equal(1, vulkan.value(theirs))

    copy(theirs, 2, theirs, 3)
    timeline:wait(3, { stream = cuda.stream() })
    result:copy_from(output)
    support.shell("sleep 0.05")
    assert.is_false(result:ready())
    assert.are.equal(5, own[1])
    vulkan.signal(theirs, 2)
    assert.are.equal(7, result[COUNT])
    raises(function() timeline:wait() end, "integer of at least 0 expected")
  end)

  remote.it_with_vulkan("is signalled by a graph's replay", function(vulkan)
    local input, output, copy = halves(vulkan, false)
    local timeline, theirs = semaphore(vulkan, true)
    local graph = cuda.graph(function()
      input:fill(3)
      timeline:signal(4)
    end)
    cuda.synchronize()
    assert.are.equal(0, vulkan.value(theirs))
    graph:launch()
    copy(theirs, 4, theirs, 5)
    timeline:wait(5)
    assert.are.equal(3, output[COUNT])
  end)

  remote.it_with_vulkan("memory bounds its buffers, and is given back", function(vulkan)
    local descriptor, size = vulkan.memory(1 << 20)
    local function use()
      local memory = cuda.external_memory(descriptor, size)
      assert.are.same({ size, cuda.device() }, { memory.nbytes, memory.device })
      raises(function() memory:buffer(size, "int8", { offset = 1 }) end, "the memory has " .. size)
      raises(function() memory:buffer(1, "int32", { offset = 1 }) end, "not aligned")
      local x <close> = memory:buffer({ 2, 2 }, "int8", { strides = { 1, 2 } })
      local y <close> = memory:buffer(4, "int8")
      memory:close()
      x:copy_from({ { 1, 2 }, { 3, 4 } }, { stream = cuda.stream() })
      assert.are.same({ 1, 3, 2, 4 }, y:totable())
      raises(function() memory:buffer(1, "int8") end, "closed external memory")
      return y.ptr
    end
    use()
    cuda.synchronize()
    local before, address = open_descriptors(), use()
    raises(function() cuda.external_memory(descriptor, 1 << 32) end, "cannot import")
    cuda.synchronize()
    assert.are.equal("unregistered", cuda.pointer_attributes(address).memory)
    assert.are.equal(before, open_descriptors())
  end)
end)
