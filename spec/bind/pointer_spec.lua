local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

-- A page-aligned address inside a string's bytes, which the caller must keep.
local function host_memory()
  local storage = ("\7"):rep(1 << 20) .. tostring {}
  return (tonumber(("%p"):format(storage)) + 8191) & ~4095, storage
end

describe("cuda.wrap", function()
  for _, memory in ipairs { "device", "pinned", "managed" } do
    it("views " .. memory .. " memory with any strides", function()
      local x = cuda.array({ 1, 2, 3, 4, 5, 6 }, "int32", { memory = memory })
      local function wrapped(first, shape, strides)
        return cuda.wrap(x.ptr + 4 * (first - 1), shape, "int32", { strides = strides })
      end
      assert.are.equal(memory, wrapped(1, 6).memory)
      assert.are.same({ { 2, 3 }, { 4, 5 } }, wrapped(2, { 2, 2 }):totable())
      assert.are.same({ 6, 4, 2 }, wrapped(6, 3, -2):totable())
      assert.are.same({ { 3, 4 }, { 3, 4 } }, wrapped(3, { 2, 2 }, { 0, 1 }):totable())
      wrapped(5, 2, { -3 }):copy_from { 50, 20 }
      wrapped(6, 2, -5)[2] = 10
      assert.are.same({ 10, 20, 3, 4, 50, 6 }, x:totable())
    end)

    it("keeps a buffer's " .. memory .. " memory alive, and then frees it", function()
      local function held()
        cuda.synchronize()
        local info = cuda.device():memory_info()
        return info.used + info.pinned
      end
      collectgarbage()
      local before, x = held(), cuda.full(1000, 7, "int32", { memory = memory })
      local y = cuda.wrap(x.ptr, 1000, "int32")
      x:close()
      local _ = cuda.zeros(1000, "int32", { memory = memory }):close()
      assert.are.equal(7, y[1000])
      assert.are.equal(before + 4000, held())
      y:close()
      assert.are.equal(before, held())
    end)
  end

  it("finds its own buffer among many that come and go", function()
    math.randomseed(11)
    local live = {}
    for step = 1, 1500 do
      local slot = math.random(40)
      local x = live[slot]
      if x then
        local length, first = #x, math.random(#x)
        local address, value = x.ptr + 4 * (first - 1), x[1]
        raises(function() cuda.wrap(address, length - first + 2, "int32") end, "needs the bytes")
        local wrapping <close> = cuda.wrap(address, length - first + 1, "int32")
        if math.random(2) == 1 then
          x:close()
          live[slot] = nil
        end
        assert.equal(value, wrapping[#wrapping])
      else
        local memory = slot % 8 == 0 and "pinned" or "device"
        live[slot] = cuda.full(math.random(3) * 100, step, "int32", { memory = memory })
      end
    end
  end)

  it("is ordered against the buffer that it wraps, both ways", function()
    local x, stream = cuda.zeros(4, "int32"), cuda.stream()
    local y, ones = cuda.wrap(x.ptr, 4, "int32"), cuda.full(4, 1, "int32")
    for _, pair in ipairs { { x, y }, { y, x } } do
      pair[1]:fill(0)
      cuda.synchronize()
      local gate <close> = support.gate(stream)
      pair[1]:copy_from(ones, { stream = stream })
      assert.is_false(pair[2]:ready())
      gate:open()
      assert.are.same({ 1, 1, 1, 1 }, pair[2]:totable())
    end
  end)

  it("is ordered against the kernels of a variable's module", function()
    local set = cuda.kernel "__device__ int n[4]; __global__ void set(int to) { n[1] = to; }"
    local variable = set:module():global("n", "int32")
    local y = cuda.wrap(variable.ptr + 4, 1, "int32")
    set:launch({ grid = 1, block = 1, stream = cuda.stream() }, 9)
    assert.are.equal(9, y[1])
  end)

  it("can be read-only, or empty", function()
    local x = cuda.array { 1, 2 }
    local y = cuda.wrap(x.ptr, 2, "int64", { read_only = true })
    raises(function() y:fill(0) end, "read-only")
    assert.are.same({ 1, 2 }, y:totable())
    assert.are.same({ {}, {} }, cuda.wrap(cuda.null, { 2, 0 }, "int8"):totable())
  end)

  it("refuses what lies outside the memory, with the offsets", function()
    for _, options in ipairs { {}, { shareable = true }, { memory = "pinned" } } do
      local x = cuda.zeros(6, "int32", options)
      raises(function() cuda.wrap(x.ptr + 4, 6, "int32") end, "from offset 4 up to 28", "has 24")
      raises(function() cuda.wrap(x.ptr, 2, "int32", { strides = -1 }) end, "from offset -4")
      raises(function() cuda.wrap(x.ptr + 2, 1, "int32") end, "not aligned for int32")
      local address = x.ptr
      x:close()
      raises(function() cuda.wrap(address, 1, "int32") end, ("0x%x is "):format(address))
    end
  end)

  it("refuses an address that has gone back to the pool, however far the free has come", function()
    local x = cuda.zeros(16 << 20, "uint8")
    local address, gate <close> = x.ptr + 512, support.gate(cuda.current_stream())
    for _, advance in ipairs {
      function() x:close() end,
      function() gate:open() end,
      cuda.synchronize,
      function() cuda.device():trim() end,
    } do
      advance()
      raises(function() cuda.wrap(address, 1, "uint8") end, ("0x%x is "):format(address))
    end
  end)

  it("refuses bad addresses and layouts", function()
    local x, address, _ = cuda.zeros(6), host_memory()
    raises(function() cuda.wrap(address, 1, "int8") end, "must be registered")
    raises(function() cuda.wrap(0, 1, "int8") end, "not in memory that CUDA knows")
    raises(function() cuda.wrap(x, 1, "int8") end, "integer or light userdata expected")
    raises(function() cuda.wrap(x.ptr, 1) end, "dtype expected")
    raises(function() cuda.wrap(x.ptr, 2, "int8", { strides = { 1, 1 } }) end, "do not suit shape")
    raises(function() cuda.wrap(x.ptr, 2, "int8", { strides = { 0.5 } }) end, "#4", "got 0.5")
    for _, stride in ipairs { 1 << 62, math.mininteger } do
      raises(function() cuda.wrap(x.ptr, 5, "int32", { strides = stride }) end, "more than any")
    end
  end)
end)

describe("cuda.register", function()
  it("lets kernels read and write the host's own bytes, until it is closed", function()
    local address, storage = host_memory()
    local x = cuda.register(address + 1, 3, "uint8")
    assert.are.equal("pinned", x.memory)
    assert.are.equal("pinned", cuda.pointer_attributes(address + 1).memory)
    cuda.kernel("__global__ void add(unsigned char *x) { x[threadIdx.x] += 90 + threadIdx.x; }")
      :launch({ grid = 1, block = 3 }, x)
    x:close()
    cuda.synchronize()
    assert.is_truthy(storage:find("\7abc\7", 1, true))
    assert.are.same({ memory = "unregistered" }, cuda.pointer_attributes(address + 1))
  end)

  it("takes memory again that only garbage or queued work holds, but not a live buffer", function()
    local address, _ = host_memory()
    cuda.register(address, 100, "uint8"):fill(1)
    local x = cuda.register(address, 200, "uint8", { read_only = true })
    assert.are.same({ 1, 7 }, x:clone({ memory = "device" }):slice(100, 101):totable())
    raises(function() x[1] = 0 end, "read-only")
    raises(function() cuda.register(address, 200, "uint8") end, "ALREADY_REGISTERED")
    local y <close> = cuda.wrap(address, 200, "uint8")
    x:close()
    assert.is_true(y.read_only)
    assert.are.equal(7, y:clone({ memory = "device" })[200])
  end)

  support.it_on_cpu("leaves nothing pinned, whichever driver call fails", function()
    local native, address, _ = cuda._require "cuda.native", host_memory()
    local failures = 0
    repeat
      cuda.synchronize()
      native.fail_call(failures + 1)
      local ok, x = pcall(cuda.register, address, 100, "uint8", { read_only = true })
      native.fail_call(0)
      if ok then x:close() else failures = failures + 1 end
      assert.are.equal("unregistered", cuda.pointer_attributes(address).memory)
    until ok
    assert.is_true(failures >= 3)
  end)

  support.it_on_cpu("refuses an address at which there is no memory", function()
    raises(function() cuda.register(1 << 62, 16, "uint8") end, "cannot pin", "no such memory")
  end)

  it("refuses a null address, and device memory", function()
    raises(function() cuda.register(0, 16, "uint8") end, "cannot pin 16 bytes", "CUDA_ERROR_")
    local x = cuda.zeros(16)
    raises(function() cuda.register(x.ptr, 16, "uint8") end, "cannot pin 16 bytes", "CUDA_ERROR_")
  end)
end)

describe("cuda.pointer_attributes", function()
  local function attributes(options)
    local x = cuda.empty(1024, "int32", options)
    return cuda.pointer_attributes(x.ptr + 8), x
  end

  it("tells the kind, the device and the allocation", function()
    for _, options in ipairs { {}, { shareable = true }, { memory = "managed" } } do
      local found, x = attributes(options)
      assert.are.same({
        memory = x.memory, device = x.device, device_ptr = x.ptr + 8, base = x.ptr, nbytes = 4096,
        host_ptr = options.memory and x.ptr + 8, pooled = not next(options),
      }, found)
    end
  end)

  it("tells the flags of pinned memory", function()
    for _, combined in ipairs { false, true } do
      local found, x = attributes { memory = "pinned", write_combined = combined }
      assert.are.same({ "pinned", true, true, combined, x.ptr },
        { found.memory, found.portable, found.mapped, found.write_combined, found.base })
      assert.are.equal(x.ptr + 8, cuda.pointer_attributes(found.host_ptr).device_ptr)
    end
  end)
end)

describe("hints on managed memory", function()
  it("leave the values as they are", function()
    local x = cuda.full({ 64, 1024 }, 3, "int32", { memory = "managed" })
    for _, advice in ipairs { "read_mostly", "preferred_location", "accessed_by" } do
      x:advise("set_" .. advice):prefetch("host"):advise("unset_" .. advice)
      x:advise("set_" .. advice, "host"):prefetch(0):advise("unset_" .. advice, "host")
    end
    x:slice(2, 3, 2):prefetch(nil, { stream = cuda.stream() }):fill(4)
    x:slice(1, 0):prefetch():advise("set_read_mostly")
    assert.are.same({ 3, 4, 4, 3 }, x[64]:slice(1, 4):totable())
  end)

  it("are refused for other memory, an unknown place, or a graph", function()
    local x = cuda.zeros(4, "int32", { memory = "managed" })
    raises(function() cuda.zeros(4):prefetch() end, "managed memory expected, got device memory")
    raises(function() x:prefetch("cpu") end, "unknown location 'cpu'", "host")
    raises(function() x:prefetch(99) end, "there is no device 99")
    raises(function() x:advise("read_mostly") end, "set_read_mostly")
    raises(function() cuda.graph(function() x:prefetch() end) end, "cannot hold a prefetch")
  end)
end)
