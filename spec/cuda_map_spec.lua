-- Runs each row of docs/cuda-map.md, and checks what it did.

local cuda = require "cuda"
local remote = require "spec.remote"
local support = require "spec.support"

local DOUBLED = "same(y, {2, 4, 6, 8})"
local SCALES = "kernel:launch(4, y, x, 2, 4) or " .. DOUBLED
local SETTLED = "cuda.synchronize() or "
local LINKS = "r:kernel():launch(4, y, x, 2, 4) or " .. DOUBLED
local HINTED = { before = "managed:copy_from(x)", "r == managed and same(r, {1, 2, 3, 4})" }
local NO_TIME = "raises('has no time', r.elapsed_ms, r:record(stream), start)"

-- For a row that closes what it makes with `cuda[constructor]`.
local function closes(constructor, also)
  return {
    before = ("local cuda, made = remembering(%q)"):format(constructor),
    "closed(made[1]) and " .. (also or "true"),
  }
end

-- Every call that the page must have, with what holds after its row has run. `r` and `r2` are the
-- row's results. A `before` runs first. Hints show only in the driver's calls, which
-- embed/hosts/hints.c checks.
local EXPECTED = {
  cudaGetDeviceCount =
    "r >= 1 and cuda.device(r - 1) and raises('there is no device', cuda.device, r)",
  cudaGetDevice = "r == x.device",
  cudaSetDevice = "cuda.device().ordinal == 0 and is(r, 'Guard')",
  cudaChooseDevice = "r.total_memory >= 1 << 30",
  cudaSetValidDevices = {
    before = "cuda.use(stream)",
    "cuda.current_stream() == cuda.device(0).stream",
  },
  cudaInitDevice = "math.type(r) == 'integer' and r ~= 0",
  cudaDeviceGetByPCIBusId = "r == device",
  cudaDeviceGetPCIBusId = "r:find('^%x+:%x%x:%x%x%.%x$')",

  cudaGetDeviceProperties = "r.max_threads_per_block == 1024",
  cudaDeviceGetAttribute = "r == 32",
  cudaMemGetInfo = "r.free > 0 and r.free < r.total",
  cudaDriverGetVersion = "r >= 12 and r2 >= 0",
  cudaRuntimeGetVersion = "r >= 12 and r2 >= 0",
  cudaSetDeviceFlags = "device:flags().schedule == 'yield'",
  cudaDeviceGetLimit = "r >= 1024",
  cudaDeviceSetLimit = "device:limit('stack_size') == 2048",
  cudaDeviceGetCacheConfig = "r == 'none'",
  cudaDeviceSetCacheConfig = "device:cache_config() == 'equal'",
  cudaDeviceGetSharedMemConfig = "r >= 48 * 1024",
  cudaDeviceSetSharedMemConfig = "device:cache_config() == 'shared'",
  cudaCtxResetPersistingL2Cache = "x:ready()",
  cudaDeviceSynchronize = { before = "stream:callback(function() done = true end)", "done" },
  cudaThreadSynchronize = { before = "stream:callback(function() done = true end)", "done" },
  cudaDeviceReset = "closed(x) and closed(stream)",
  cudaThreadExit = "closed(x) and closed(stream)",

  cudaGetErrorName = "r == 'CUDA_ERROR_OUT_OF_MEMORY'",
  cudaGetErrorString = "r:find('memory')",
  cudaGetLastError = "r == false and r2:find('CUDA_ERROR_OUT_OF_MEMORY')",
  cudaPeekAtLastError = "r == nil",

  cudaMalloc = "r.nbytes == 4000 and kind(r.ptr) == 'device'",
  cudaFree = "closed(x)",
  cudaMallocPitch = "same(r.strides, {128, 1})",
  cudaMalloc3D = "same(r.strides, {384, 128, 1})",
  cudaMallocManaged = "kind(r.ptr) == 'managed'",
  cudaMemPrefetchAsync = HINTED,
  cudaMemAdvise = HINTED,
  cudaMallocHost = "kind(r.ptr) == 'pinned'",
  cudaHostAlloc = "cuda.pointer_attributes(r.ptr).write_combined",
  cudaFreeHost = "closed(pinned)",
  cudaHostRegister = "same(r, {7, 7, 7, 7}) and kind(address) == 'pinned' and not r:close()",
  cudaHostUnregister = closes("register", "kind(address) == 'unregistered'"),
  cudaHostGetDevicePointer = "cuda.pointer_attributes(r).device_ptr == r",
  cudaHostGetFlags = "r.mapped and r.portable and not r.write_combined",
  cudaPointerGetAttributes = "r.memory == 'device' and r.device == device",

  cudaDeviceGetDefaultMemPool = "r.handle ~= device.pool.handle",
  cudaDeviceGetMemPool = "r.handle == device.default_pool.handle",
  cudaMemPoolGetAttribute = "r >= 2 * cube.nbytes",
  cudaMemPoolSetAttribute = "device.pool:attribute('release_threshold') == 1 << 30",
  cudaMemPoolTrimTo = {
    before = "cuda.empty(1 << 28, 'int8'):close()",
    "device.pool:attribute('reserved_mem_current') < 1 << 28",
  },
  cudaDeviceGraphMemTrim = SCALES,

  cudaMemcpy = "same(y, {1, 2, 3, 4})",
  cudaMemcpy2D = "same(other_cube[1][4], {1, 1, 0, 0}) and same(other_cube[2][1], {0, 0, 0, 0})",
  cudaMemcpy3D = "same(other_cube[4][4], {1, 1, 0, 0})",
  cudaMemcpyPeer = "r.device == peer and same(r, {1, 2, 3, 4})",
  cudaMemcpy3DPeer = "r.device == peer and same(r[4][4], {1, 1})",
  cudaMemset = "same(x, {7, 7, 7, 7})",
  cudaMemset2D = "same(cube[1][4], {0, 0, 1, 1}) and same(cube[2][1], {1, 1, 1, 1})",
  cudaMemset3D = "same(cube[4][3], {0, 0, 1, 1}) and same(cube[4][4], {1, 1, 1, 1})",

  cudaDeviceCanAccessPeer = "r == true",
  cudaDeviceEnablePeerAccess = "kernel:launch(4, y, x:clone{device = peer}, 2, 4) or " .. DOUBLED,
  cudaDeviceDisablePeerAccess = { before = "device:enable_peer_access(1)", "#device:peers() == 0" },
  cudaDeviceGetP2PAttribute = "r == 1",

  cudaIpcGetMemHandle = { gpu = true, "elsewhere(r) == '1.0 2.0 3.0 4.0\\n'" },
  cudaIpcOpenMemHandle = "same(r, {5, 6}) and not r:close()",
  cudaIpcCloseMemHandle = closes("open_shared", "same(cuda.open_shared(handle), {5, 6})"),
  cudaImportExternalMemory = "same(r:copy_from(x), {1, 2, 3, 4})",
  cudaDestroyExternalMemory = closes("external_memory", "vulkan.close(descriptor)"),
  cudaImportExternalSemaphore = "r.timeline",
  cudaSignalExternalSemaphoresAsync = SETTLED .. "vulkan.value(semaphore) == 2",
  cudaWaitExternalSemaphoresAsync = "not device.stream:query() and not vulkan.signal(semaphore, 2)",
  cudaDestroyExternalSemaphore = closes("external_semaphore", "vulkan.close(descriptor)"),

  cudaStreamCreate = "r.blocking",
  cudaStreamCreateWithFlags = "not r.blocking",
  cudaStreamCreateWithPriority = "r.priority == -1",
  cudaStreamDestroy = "closed(stream)",
  cudaStreamQuery = { before = "stream:synchronize()", "r == true" },
  cudaStreamSynchronize = { before = "stream:callback(function() done = true end)", "done" },
  cudaStreamWaitEvent = {
    before = "cuda.kernel(function() error('upstream') end):launch{threads = 1, stream = stream} "
      .. "stop:record(stream)",
    "raises('upstream', other_stream.synchronize, other_stream)",
  },
  cudaStreamGetFlags = "r == false",
  cudaStreamGetPriority = "r == 0",
  cudaStreamSetAttribute = "stream:l2_window().hit_ratio == 0.5",
  cudaStreamGetAttribute = { before = "stream:set_l2_window(x)", "r.nbytes == 16" },
  cudaStreamCopyAttributes = { before = "stream:set_l2_window(x)", "other_stream:l2_window()" },
  cudaStreamAddCallback = SETTLED .. "same(y, {1, 1, 1, 1})",
  cudaDeviceGetStreamPriorityRange = "r == 0 and r2 < 0",
  cudaStreamBeginCapture = "y[4] == 0 and (r:launch() or y[4] == 4 and x[4] == 0)",

  cudaEventCreate = "r:record(stream):elapsed_ms(start) >= 0",
  cudaEventCreateWithFlags = NO_TIME,
  cudaEventRecord = { before = "stop = cuda.event()", "stop:elapsed_ms(start) >= 0" },
  cudaEventRecordWithFlags = {
    before = "stop = cuda.event()",
    "r:launch(stream) or stop:elapsed_ms(start) >= 0",
  },
  cudaEventQuery = { before = "stream:synchronize()", "r == true" },
  cudaEventSynchronize = {
    before = "stream:callback(function() done = true end) stop:record(stream)",
    "done",
  },
  cudaEventElapsedTime = "r >= 0",
  cudaEventDestroy = "closed(stop)",

  cudaLaunchKernel = DOUBLED,
  cudaLaunch = DOUBLED,
  cudaSetupArgument = DOUBLED,
  cudaLaunchCooperativeKernel = DOUBLED,
  cudaLaunchCooperativeKernelMultiDevice = { before = "pinned:fill(1)", "pinned[4] == 4" },
  cudaGetParameterBuffer = DOUBLED,
  cudaGetParameterBufferV2 = DOUBLED,
  cudaSetDoubleForDevice = "same(y, {0.5, 1, 1.5, 2})",
  cudaSetDoubleForHost = "r == 0.1",

  cudaFuncGetAttributes = "r == 1024",
  cudaFuncSetAttribute = "kernel:attribute('preferred_shared_memory_carveout') == 50",
  cudaFuncSetCacheConfig = SCALES,
  cudaFuncSetSharedMemConfig = "kernel:attribute('preferred_shared_memory_carveout') == 100",
  cudaOccupancyMaxActiveBlocksPerMultiprocessor =
    "r.blocks_per_multiprocessor == device:attribute('max_threads_per_multiprocessor') // 1024",
  cuModuleLoadDataEx = LINKS,
  cuModuleUnload = "closed(module)",
  cudaGetSymbolAddress = "r ~= 0 and r % 4 == 0",
  cudaGetSymbolSize = "r == 16",
  cudaMemcpyToSymbol = "same(module:global('weights', 'float32'), {1, 2, 3, 4})",
  cudaMemcpyFromSymbol = "same(r, {5, 6, 7, 8})",

  cuLinkCreate = "r:add(source):link():kernel():attribute('num_regs') <= 32",
  cuLinkAddData = "same(r:link():kernels(), {'scale'})",
  cuLinkComplete = LINKS,
  cuLinkDestroy = closes("linker"),

  cudaMallocArray = "same(r:to_buffer().shape, {4, 8})",
  cudaFreeArray = closes("texture_array"),
  cudaMallocMipmappedArray = "same(r:level(3):to_buffer().shape, {1, 2})",
  cudaFreeMipmappedArray = closes("texture_array"),
  cudaCreateTextureObject = "read('tex1D<float>(t, 2)', r) == 2.5",
  cudaCreateSurfaceObject = "read('surf1Dread<float>(t, 8)', r) == 3",
  cudaBindTexture = "fetch('line') == 2",
  cudaBindTexture2D = "fetch('plane') == 4",
  cudaUnbindTexture = {
    before = "local bound = cuda.texture(x) legacy:bind('image', bound) bound:close() x:close() "
      .. "local before = used()",
    "used() == before - 16",
  },
  cudaGetTextureAlignmentOffset =
    "r == 0 and raises('must start at a multiple', cuda.texture, x:slice(2, 4))",
  cudaGetTextureReference = "fetch('line') == 2",
  cudaGetSurfaceReference = "fetch('surface') == 2",

  __syncthreads = "same(x, {4, 3, 2, 1})",
  __threadfence = "same(y, {8, 1, 0, 0})",
  atomicAdd = "y[1] == 192",
}

-- The kernels of `legacy`. Each reads the second element, or in a plane that of the second row.
local READS = {
  line = "tex.1d.v4.f32.s32 {a, b, c, d}, [image, {one}];",
  plane = "mov.f32 a, 1.5; tex.2d.v4.f32.f32 {a, b, c, d}, [image, {a, a}];",
  surface = "mov.u32 one, 4; suld.b.1d.b32.trap {bits}, [canvas, {one}]; mov.b32 a, bits;",
}

local function legacy_module()
  local text = ".version 7.0\n.target sm_75\n.address_size 64\n"
    .. ".global .texref image;\n.global .surfref canvas;\n"
  for _, name in ipairs { "line", "plane", "surface" } do
    text = text .. ([[.visible .entry %s(.param .u64 out) {
      .reg .f32 a, b, c, d; .reg .b32 one, bits; .reg .u64 to;
      mov.u32 one, 1; %s
      ld.param.u64 to, [out]; st.f32 [to], a; ret; }
    ]]):format(name, READS[name])
  end
  return cuda.module(text)
end

local function first_result(kernel, ...)
  local out = cuda.zeros(1, "float32")
  kernel:launch({ grid = 1, block = 1 }, out, ...)
  return out[1]
end

-- The names that the page mentions without defining them, and those that the checks use.
local function environment(names)
  names.cuda = cuda
  names.nested = [[
    __global__ void child(float *y) { y[threadIdx.x] = 2 * threadIdx.x + 2; }
    __global__ void parent(float *y) { child<<<1, 4>>>(y); }]]
  names.storage = ("\7"):rep(1 << 14)
  names.address = (tonumber(("%p"):format(names.storage)) + 8191) & ~4095
  function names.same(got, wanted)
    return assert.are.same(wanted, type(got) == "table" and got or got:totable())
  end
  function names.is(handle, class) return getmetatable(handle).__name == "cuda." .. class end
  function names.closed(handle) return tostring(handle):find("closed") end
  function names.raises(text, fn, ...)
    local ok, message = pcall(fn, ...)
    return not ok and message:find(text, 1, true)
  end
  function names.remembering(constructor)
    local made = {}
    local function make(...)
      made[#made + 1] = cuda[constructor](...)
      return made[#made]
    end
    return setmetatable({ [constructor] = make }, { __index = cuda }), made
  end
  function names.used()
    cuda.synchronize()
    return cuda.device():memory_info().used
  end
  function names.kind(address) return cuda.pointer_attributes(address).memory end
  function names.fetch(name)
    return first_result(names.legacy:kernel(name, { params = { "float32*" } }))
  end
  function names.read(expression, object)
    return first_result(cuda.kernel(
      "__global__ void read(float *out, unsigned long long t) { *out = " .. expression .. "; }"
    ), object)
  end
  return setmetatable(names, { __index = _G })
end

local page = support.read_file("docs/cuda-map.md")
local preamble = page:match("```lua\n(.-)```")

local function run_row(call, code, expected, names)
  local chunk = ("%s %s; local r, r2 = (function() %s end)() return %s"):format(
    preamble, expected.before or "", load("return " .. code) and "return " .. code or code,
    expected[1])
  local _ <close> = cuda.use(0)
  collectgarbage()
  local holds = assert(load(chunk, "=" .. call, "t", environment(names)))()
  assert(holds, "this does not hold: " .. expected[1])
  collectgarbage()
  cuda.synchronize()
end

local function shared_values(handle)
  return remote.call(function() print(table.concat(cuda.open_shared(handle):totable(), " ")) end)
end

local function declare(call, code, expected)
  local name = "does the job of " .. call
  local function uses(word) return code:find("%f[%w_]" .. word .. "%f[^%w_]") end
  if uses("peer") then
    remote.it_on_devices(name, function(_, peer) run_row(call, code, expected, { peer = peer }) end)
  elseif uses("descriptor") then
    local is_memory = uses("external_memory") ~= nil
    remote.it_with_vulkan(name, function(vulkan)
      local names = {}
      names.descriptor, names.semaphore = vulkan[is_memory and "memory" or "semaphore"](1 << 21)
      run_row(call, code, expected, names)
    end)
  else
    local needs_gpu = expected.gpu or uses("handle") or uses("nested")
    ;(needs_gpu and support.it_on_gpu or it)(name, function()
      local exporter <close> = uses("handle") and remote.start(function()
        return cuda.array({ 5, 6 }, "int32", { shareable = true }):share()
      end)
      run_row(call, code, expected, {
        handle = exporter and exporter.value,
        legacy = uses("legacy") and legacy_module(),
        elsewhere = shared_values,
      })
    end)
  end
end

describe("docs/cuda-map.md", function()
  local rows = {}
  for call, cell in page:gmatch("\n| ([%w_]+) | (.-) |") do
    local expected, code = EXPECTED[call], cell:match("^`(.*)`$")
    if call ~= "Call" then rows[call] = (rows[call] or 0) + (code and 1 or 0) end
    if expected and code then
      declare(call, code, type(expected) == "table" and expected or { expected })
    end
  end

  it("has one row of code for each call, and no row that goes unchecked", function()
    local wanted = {}
    for call in pairs(EXPECTED) do wanted[call] = 1 end
    assert.are.same(wanted, rows)
  end)
end)
