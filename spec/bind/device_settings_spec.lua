local cuda = require "cuda"
local remote = require "spec.remote"
local support = require "spec.support"

local device, raises = cuda.device(), support.raises

describe("a device's attributes", function()
  it("give what every CUDA device has in common", function()
    assert.are.equal(32, device:attribute("warp_size"))
    assert.are.equal(32, device.warp_size)
    assert.are.equal(1024, device.max_threads_per_block)
    assert.are.same({ 1024, 1024, 64 }, device.max_block)
    assert.are.same({ 0x7fffffff, 65535, 65535 }, device.max_grid)
    assert.are.equal(65536, device:attribute("total_constant_memory"))
    assert.are.equal(48 * 1024, device:attribute("max_shared_memory_per_block"))
  end)

  it("are listed, each as it reads alone", function()
    local count = 0
    for name, value in pairs(device:attributes()) do
      assert.are.equal(value, device:attribute(name), name)
      count = count + 1
    end
    assert.is_true(count > 130)
  end)

  it("agree with the fields", function()
    local all = device:attributes()
    assert.are.same({
      all.multiprocessor_count, all.clock_rate, all.memory_clock_rate, all.global_memory_bus_width,
      all.max_shared_memory_per_block_optin, all.max_shared_memory_per_multiprocessor,
      ("%04X:%02X:%02X.0"):format(all.pci_domain_id, all.pci_bus_id, all.pci_device_id),
    }, {
      device.multiprocessors, device.clock_khz, device.memory_clock_khz, device.memory_bus_width,
      device.shared_memory_per_block, device.shared_memory_per_multiprocessor, device.pci_bus_id,
    })
    assert.are.equal(device, cuda.device(device.pci_bus_id))
  end)

  it("suggest the nearest name", function()
    raises(function() device:attribute("warp_sise") end, "warp_sise", "'warp_size'")
    raises(function() device:attribute(10) end, "device attribute expected")
  end)

  support.it_on_gpu("match the driver's own names and answers, as Python reads them", function()
    local output, status = support.shell(os.getenv("PYTHON") .. [[ -c '
import sys
del sys.path[0]  # a bundle has a cuda.so of its own
from cuda.bindings import driver
driver.cuInit(0)
for name, number in driver.CUdevice_attribute.__members__.items():
    error, value = driver.cuDeviceGetAttribute(number, 0)
    if not error: print(name[len("CU_DEVICE_ATTRIBUTE_"):].lower(), value)']])
    if status ~= 0 then return pending("needs Python's cuda.bindings") end
    local expected = {}
    for name, value in output:gmatch("(%S+) (%S+)\n") do expected[name] = tonumber(value) end
    for name, value in pairs(device:attributes()) do
      assert.are.equal(expected[name], value, name)
    end
  end)

  it("come with versions no older than CUDA 12.4", function()
    for _, version in ipairs { cuda.driver_version, cuda.toolkit_version } do
      local major, minor = version()
      assert.is_true(major * 10 + minor >= 124 and major < 20 and minor < 10)
    end
  end)
end)

describe("a device's settings", function()
  it("change only the flags that are given", function()
    for _, schedule in ipairs { "spin", "yield", "blocking_sync", "auto" } do
      device:set_flags { schedule = schedule }
      device:set_flags { lmem_resize_to_max = schedule == "yield" }
      assert.are.equal(schedule, device:flags().schedule)
    end
    assert.is_false(device:flags().sync_memops)
    device:set_flags(device:flags())
    raises(function() device:set_flags { schedule = "spinn" } end, "'spin'")
    raises(function() device:set_flags { scedule = "spin" } end, "'schedule'")
    raises(function() device:set_flags() end, "table of flags expected")
  end)

  it("keep a limit, and name the bound of one that is too large", function()
    assert.are.equal(8 << 20, device:limit("malloc_heap_size"))
    device:set_limit("malloc_heap_size", 32 << 20)
    assert.are.equal(32 << 20, device:limit("malloc_heap_size"))
    device:set_limit("stack_size", 2048)
    assert.are.equal(2048, device:limit("stack_size"))
    raises(function() device:set_limit("stack_size", 1 << 30) end, "from 0 to 524288")
    raises(function() device:set_limit("persisting_l2_cache_size", 1 << 40) end,
      "to " .. device:attribute("max_persisting_l2_cache_size"))
    raises(function() device:set_limit("stack_size", -1) end, "got -1")
    raises(function() device:limit("stack") end, "unknown limit 'stack'")
    assert.are.equal(2048, device:limit("stack_size"))
  end)

  it("keep a cache preference", function()
    for _, preference in ipairs { "shared", "l1", "equal", "none" } do
      device:set_cache_config(preference)
      assert.are.equal(preference, device:cache_config())
    end
  end)

  it("give a range of priorities that streams accept", function()
    local lowest, highest = device:priority_range()
    assert.are.equal(0, lowest)
    assert.is_true(highest < 0)
    assert.are.equal(highest, cuda.stream({ priority = highest }).priority)
  end)
end)

describe("a pool", function()
  local MIB = 1 << 20

  it("counts the bytes in use, and their peak", function()
    local pool = device.pool
    collectgarbage()
    pool:trim()
    pool:set_attribute("used_mem_high", 0)
    local before = pool:attribute("used_mem_current")
    local x = cuda.empty(8 * MIB, "uint8")
    assert.are.equal(before + 8 * MIB, pool:attribute("used_mem_current"))
    x:close()
    device:synchronize()
    local all = pool:attributes()
    assert.are.same({ before, before + 8 * MIB }, { all.used_mem_current, all.used_mem_high })
  end)

  it("keeps spare memory until it is trimmed, or has a threshold", function()
    local pool = device.pool
    local function spare_after_a_free()
      cuda.empty(256 * MIB, "uint8"):close()
      device:synchronize()
      return pool:attribute("reserved_mem_current")
    end
    assert.are.equal(math.maxinteger, pool:attribute("release_threshold"))
    assert.is_true(spare_after_a_free() >= 256 * MIB)
    pool:trim(128 * MIB)
    assert.is_true(pool:attribute("reserved_mem_current") >= 128 * MIB)
    pool:trim()
    assert.is_true(pool:attribute("reserved_mem_current") <= 64 * MIB)
    pool:set_attribute("release_threshold", 0)
    assert.is_true(spare_after_a_free() <= 64 * MIB)
    pool:set_attribute("release_threshold", math.maxinteger)
    assert.is_true(spare_after_a_free() >= 256 * MIB)
  end)

  it("gives back what was freed on any stream, open or closed", function()
    for _, ending in ipairs { "query", "synchronize", "close" } do
      for _, is_idle in ipairs { false, true } do
        local stream = cuda.stream()
        local guard = cuda.use(stream)
        cuda.zeros(256 * MIB, "uint8"):close()
        guard:close()
        if is_idle then device:synchronize() end
        stream[ending](stream)
        device:trim()
        assert.is_true(device:memory_info().reserved <= 64 * MIB, ending)
      end
    end
  end)

  it("of luacuda's leaves CUDA's own alone", function()
    local _ <close> = cuda.zeros(1000)
    assert.are_not.equal(device.default_pool.handle, device.pool.handle)
    assert.are.equal(device.default_pool.handle, device.current_pool.handle)
    assert.are.equal(0, device.default_pool:attribute("used_mem_high"))
    assert.are.equal(0, device.default_pool:attribute("release_threshold"))
    assert.are.equal(device, device.default_pool.device)
  end)

  it("takes only the values that an attribute can have", function()
    local pool = device.pool
    for value = 0, 1 do
      pool:set_attribute("reuse_allow_opportunistic", value)
      assert.are.equal(value, pool:attribute("reuse_allow_opportunistic"))
    end
    raises(function() pool:set_attribute("reuse_allow_opportunistic", 2) end, "from 0 to 1")
    raises(function() pool:set_attribute("used_mem_current", 0) end, "can only be read")
    raises(function() pool:set_attribute("used_mem_high", 5) end, "from 0 to 0")
    pool:close()
    raises(function() pool:trim() end, "closed pool")
  end)
end)

describe("a stream's window on the L2 cache", function()
  it("covers a view, is copied to another stream, and ends", function()
    local x, stream, other = cuda.zeros(4096, "float32"), cuda.stream(), cuda.stream()
    assert.is_nil(stream:l2_window())
    assert.are.equal("auto", stream:synchronization_policy())
    stream:set_l2_window(x:slice(1025, 2048), { hit_ratio = 0.5, miss = "normal" })
    stream:set_synchronization_policy("yield")
    other:copy_attributes(stream)
    stream:set_l2_window(nil)
    assert.is_nil(stream:l2_window())
    assert.are.same(
      { ptr = x.ptr + 4096, nbytes = 4096, hit_ratio = 0.5, hit = "persisting", miss = "normal" },
      other:l2_window())
    assert.are.equal("yield", other:synchronization_policy())
    other:copy_attributes(cuda.stream())
    assert.are.same({ nil, "auto" }, { other:l2_window(), other:synchronization_policy() })
  end)

  it("leaves results as they are, in a graph too", function()
    local x, stream = cuda.zeros(64, "int32"), cuda.stream()
    local _ <close> = cuda.use(stream)
    local step = cuda.kernel "__global__ void step(int *x) { x[threadIdx.x]++; }"
    device:set_limit("persisting_l2_cache_size", 1 << 20)
    stream:set_l2_window(x)
    local graph = cuda.graph(function()
      step:launch({ grid = 1, block = 64 }, x)
      stream:set_l2_window(nil)
      step:launch({ grid = 1, block = 64 }, x)
    end)
    graph:launch()
    device:reset_persisting_l2()
    device:set_limit("persisting_l2_cache_size", 0)
    assert.are.equal(2, x[64])
  end)

  it("is refused past the device's limit, or with a bad policy", function()
    local limit, stream = device:attribute("max_access_policy_window_size"), cuda.stream()
    local x <close> = cuda.empty(limit + 1, "uint8")
    raises(function() stream:set_l2_window(x) end, "at most " .. limit)
    raises(function() stream:set_l2_window(x, { hit_ratio = 0 / 0 }) end, "from 0 to 1")
    raises(function() stream:set_l2_window(x, { miss = "persisting" }) end, "misses cannot")
    raises(function() stream:set_l2_window() end, "buffer expected")
  end)
end)

describe("errors", function()
  it("have the names of cuda.h", function()
    assert.are.equal("CUDA_SUCCESS", cuda.error_name(0))
    assert.are.equal("CUDA_ERROR_ILLEGAL_ADDRESS", cuda.error_name(700))
    assert.are.equal("out of memory", cuda.error_string(2))
    assert.is_nil(cuda.error_name(123456))
    assert.is_nil(cuda.error_string(123456))
  end)

  it("of a kernel show in device:fault, and are still raised", function()
    remote.call(function()
      local here = cuda.device()
      assert.is_nil(here:fault())
      cuda.kernel("__global__ void stray(int *x) { *x = 1; }"):launch(1, cuda.null)
      repeat until here:fault()
      assert.are.equal("CUDA_ERROR_ILLEGAL_ADDRESS", here:fault().name)
      assert.are.same({ 700, not here.is_cpu }, { here:fault().code, here:fault().fatal })
      assert.matches("stray", here:fault().message)
      raises(function() cuda.synchronize() end, "CUDA_ERROR_ILLEGAL_ADDRESS")
      if here.is_cpu then
        here:reset()
        assert.is_nil(here:fault())
      else
        raises(function() here:reset() end, "ends CUDA for the whole process")
      end
    end)
  end)
end)

describe("device:reset", function()
  it("closes every handle, frees the memory, and leaves the device and kernels usable", function()
    local step = cuda.kernel "__device__ int n; __global__ void step(int *x) { *x = ++n; }"
    local twice = cuda.kernel(function(y) y[1] = 2 * y[1] end)
    for _ = 1, 2 do
      local x, one, called = cuda.zeros(1, "int32"), { grid = 1, block = 1 }, false
      local graph = cuda.graph(function() step:launch(one, x) end)
      local buffers = {
        x, x:slice(1, 1), cuda.wrap(x.ptr, 1, "int32"), step:module():global("n", "int32"),
        cuda.zeros(4, "int8", { memory = "pinned" }), cuda.zeros(4, "int8", { memory = "managed" }),
      }
      local stream, event, pool = device.stream, cuda.event(), device.pool
      graph:launch()
      twice:launch(one, x)
      assert.are.equal(2, x[1])
      x:fill(0)
      stream:callback(function() called = true end)

      device:reset()
      assert.is_true(called)
      for _, buffer in ipairs(buffers) do
        raises(function() return buffer[1] end, "closed buffer")
      end
      raises(function() graph:launch() end, "closed graph")
      raises(function() stream:query() end, "closed stream")
      raises(function() event:record() end, "closed event")
      raises(function() pool:trim() end, "closed pool")
      local info = device:memory_info()
      assert.are.same({ 0, 0, 0 }, { info.used, info.reserved, info.pinned })
    end
  end)

  it("is refused where it would pull the device from under other code", function()
    local x, message = cuda.array { 1 }, nil
    raises(function() cuda.graph(function() device:reset() end) end, "graph is being recorded")
    device.stream:callback(function() device:reset() end)
    raises(function() device:synchronize() end, "inside a callback")
    setmetatable({}, { __gc = function() message = select(2, pcall(device.reset, device)) end })
    collectgarbage()
    assert.matches("finalizer", message)
    assert.are.equal(1, x[1])
  end)
end)
