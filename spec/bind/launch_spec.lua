local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

local device = cuda.device()
local with_clusters = device:attribute("cluster_launch") == 0 and pending or it
local ONE = { grid = 1, block = 1 }

describe("a launch", function()
  local module, shape

  setup(function()
    module = cuda.module [[
      __device__ void describe(int *out) {
        out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z;
        out[3] = blockDim.x, out[4] = blockDim.y, out[5] = blockDim.z;
      }
      __global__ void shape(int *out) { describe(out); }
      __global__ void __launch_bounds__(96) bounded(int *out) { describe(out); }
      __global__ void last_shared(int *out, int count) {
        extern __shared__ int tile[];
        for (int i = threadIdx.x; i < count; i += blockDim.x) tile[i] = i;
        __syncthreads();
        *out = tile[count - 1];
      }
      __global__ void slow_store(int *out, int value) {
        for (int i = 0; i < 200; i++) __nanosleep(100000);
        *out = value;
      }
      __global__ void gather(int *out, const int *const *pointers, int count) {
        for (int i = 0; i < count; i++) *out += *pointers[i];
      }]]
    shape = module:kernel("shape")
  end)

  local function shape_of(configuration, kernel)
    local out = cuda.zeros(6, "int32")
    ;(kernel or shape):launch(configuration, out)
    return out:totable()
  end

  local function refused(configuration, ...) raises(function() shape_of(configuration) end, ...) end

  it("rounds threads up to whole blocks", function()
    assert.same({ 1, 1, 1, 256, 1, 1 }, shape_of(256))
    assert.same({ 2, 1, 1, 256, 1, 1 }, shape_of(257.0))
    assert.same({ 2, 3, 1, 32, 8, 1 }, shape_of { threads = { 33, 17 } })
    assert.same({ 1, 2, 3, 32, 4, 2 }, shape_of { threads = { 5, 5, 5 } })
    assert.same({ 4, 2, 1, 3, 5, 1 }, shape_of { threads = { 10, 10 }, block = { 3, 5 } })
  end)

  it("takes a grid and a block as they are", function()
    assert.same({ 2, 3, 4, 5, 6, 7 }, shape_of { grid = { 2, 3, 4 }, block = { 5, 6, 7 } })
  end)

  it("takes options that a table inherits", function()
    local defaults = { __index = { block = 8 } }
    assert.same({ 2, 1, 1, 8, 1, 1 }, shape_of(setmetatable({ threads = 16 }, defaults)))
  end)

  it("chooses a block within the kernel's bounds", function()
    assert.same({ 2, 1, 1, 64, 1, 1 }, shape_of(100, module:kernel("bounded")))
    raises(function() shape_of({ grid = 1, block = 97 }, module:kernel("bounded")) end,
      "kernel's max_threads_per_block of 96")
  end)

  it("of no threads does nothing, but has its arguments checked", function()
    for _, configuration in ipairs { 0, { threads = { 4, 0 } }, { grid = 0, block = 1 } } do
      assert.same({ 0, 0, 0, 0, 0, 0 }, shape_of(configuration))
    end
    raises(function() shape:launch(0, 1) end, "bad argument #1")
  end)

  it("names the limit that its shape passes", function()
    refused({ grid = 1, block = 2048 }, "kernel 'shape'", "max_block_dim_x of 1024")
    refused({ grid = 1, block = { 64, 32 } }, "2048 threads", "max_threads_per_block of 1024")
    refused({ grid = 1, block = { 1, 1, 65 } }, "max_block_dim_z of 64")
    refused({ grid = { 1, 65536 }, block = 1 }, "max_grid_dim_y of 65535")
    refused({ grid = (1 << 32) + 1, block = 1 }, "max_grid_dim_x")
    refused(math.maxinteger, "max_grid_dim_x")
    refused({ threads = 1, shared = 1 << 32 }, "max_shared_memory_per_block_optin")
    assert.equal(1, shape_of(1)[1])
  end)

  it("refuses a configuration that is unclear", function()
    refused(-1, "number of threads")
    refused(2.5, "2.5")
    refused("4", "number of threads")
    refused({}, "'threads' and 'grid'")
    refused({ threads = 1, grid = 1, block = 1 }, "'threads' and 'grid'")
    refused({ grid = 1 }, "needs 'block'")
    refused({ 4, 256 }, "named options")
    refused({ threads = 1, blocks = 1 }, "'blocks'", "'block'")
    refused({ threads = 1, block = 0 }, "option 'block'")
    refused({ threads = { 1, 1, 1, 1 } }, "option 'threads'")
    refused({ threads = { 1, 2.5 } }, "option 'threads'", "item 2", "got 2.5")
    refused({ threads = 1, shared = -1 }, "option 'shared'")
    refused({ threads = 1, stream = 0 }, "option 'stream'")
    refused({ threads = 1, cooperative = 1 }, "option 'cooperative'")
    refused({ threads = 1, uses = { 1 } }, "option 'uses'")
    refused({ threads = 1, uses = cuda.zeros(1) }, "option 'uses'")
  end)

  it("gets all of the device's shared memory with no extra step", function()
    local count = device:attribute("max_shared_memory_per_block_optin") // 4
    assert.is_true(count * 4 > 48 * 1024)
    local out = cuda.zeros(1, "int32")
    module:kernel("last_shared"):launch({ grid = 1, block = 128, shared = 4 * count }, out, count)
    assert.equal(count - 1, out[1])
  end)

  it("waits for the buffers that it declares in `uses`", function()
    local store, gather = module:kernel("slow_store"), module:kernel("gather")
    for _, count in ipairs { 2, 200 } do
      local buffers, addresses = {}, {}
      for i = 1, count do
        buffers[i] = cuda.zeros(1, "int32")
        addresses[i] = buffers[i].ptr
      end
      local pointers, out = cuda.array(addresses, "uint64"), cuda.zeros(1, "int32")
      local writer <close>, reader = cuda.stream(), cuda.stream()
      store:launch({ grid = 1, block = 1, stream = writer }, buffers[count], 9)
      gather:launch({ grid = 1, block = 1, stream = reader, uses = buffers }, out, pointers, count)
      assert.equal(9, out[1])
    end
  end)

  it("that repeats the last one is still profiled, recorded and waited for", function()
    local bump = cuda.kernel "__global__ void bump(int *x) { x[0] += 1; }"
    local x, copy = cuda.zeros(1, "int32"), cuda.zeros(1, "int32")
    local other <close> = cuda.stream()
    local function launch_twice()
      for _ = 1, 2 do bump:launch(ONE, x) end
    end
    launch_twice()
    assert.equal(2, cuda.profile(launch_twice).operations[1].calls)
    launch_twice()
    local graph <close> = cuda.graph(launch_twice)
    launch_twice()
    copy:copy_from(x, { stream = other })
    launch_twice()
    graph:launch()
    graph:launch()
    assert.same({ 8, 14 }, { copy[1], x[1] })
  end)

  it("cannot write a read-only buffer that has taken the place of a closed one", function()
    local owner = cuda.zeros(8)
    for _ = 1, 20 do
      cuda.wrap(owner.ptr, 8, "float64"):fill(1.5):close()
      local guarded <close> = cuda.wrap(owner.ptr, 8, "float64", { read_only = true })
      raises(function() guarded:fill(2.5) end, "read-only")
    end
    assert.equal(1.5, owner[1])
  end)

  it("makes no garbage", function()
    local out = cuda.zeros(6, "int32")
    local configuration = { threads = { 1, 1 }, block = 1, stream = device.stream, uses = { out } }
    local function launch()
      for _ = 1, 20 do
        shape:launch(1, out)
        shape:launch(configuration, out)
      end
    end
    launch()
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    local before = collectgarbage("count")
    launch()
    local after = collectgarbage("count")
    assert.equal(before, after)
  end)

  describe("that is cooperative", function()
    it("synchronises its whole grid", function()
      local kernel = cuda.kernel [[
        #include <cooperative_groups.h>
        __global__ void reverse(int *x, int *y) {
          auto grid = cooperative_groups::this_grid();
          x[grid.thread_rank()] = grid.thread_rank();
          grid.sync();
          y[grid.thread_rank()] = x[grid.size() - 1 - grid.thread_rank()];
        }]]
      local count = 64 * kernel:occupancy({ block = 64 }).grid
      local x, y = cuda.zeros(count, "int32"), cuda.zeros(count, "int32")
      kernel:launch({ threads = count, block = 64, cooperative = true }, x, y)
      local expected = {}
      for i = 1, count do expected[i] = count - i end
      assert.same(expected, y:totable())
    end)

    it("is refused when the grid cannot be resident", function()
      local most = shape:occupancy({ block = 64 }).grid
      refused({ grid = most + 1, block = 64, cooperative = true },
        ("holds %d blocks of 64 threads"):format(most), "COOPERATIVE_LAUNCH_TOO_LARGE")
    end)
  end)

  describe("in clusters", function()
    with_clusters("shares memory between blocks (needs compute capability 9.0)", function()
      local clusters = cuda.module [[
        #include <cooperative_groups.h>
        __device__ void pass(int *out) {
          __shared__ int mine;
          auto cluster = cooperative_groups::this_cluster();
          mine = blockIdx.x;
          cluster.sync();
          int next = (cluster.block_rank() + 1) % cluster.num_blocks();
          out[blockIdx.x] = *cluster.map_shared_rank(&mine, next);
          cluster.sync();
        }
        __global__ void any(int *out) { pass(out); }
        __global__ void __cluster_dims__(2, 1, 1) pairs(int *out) { pass(out); }
        __global__ void __cluster_dims__(16) wide(int *out) { pass(out); }]]
      local any, pairs = clusters:kernel("any"), clusters:kernel("pairs")
      assert.same({ 1, 2, 0, 4, 5, 3 }, shape_of({ grid = 6, block = 1, cluster = 3 }, any))
      assert.same({ 1, 0, 3, 2, 0, 0 }, shape_of({ threads = 3, block = 1 }, pairs))
      local out = cuda.zeros(16, "int32")
      any:launch({ grid = 16, block = 1, cluster = 16 }, out)
      assert.same({ 15, 0 }, out:slice(15, 16):totable())
      clusters:kernel("wide"):launch({ grid = 16, block = 1 }, out:fill(-1))
      assert.same({ 15, 0 }, out:slice(15, 16):totable())
      raises(function() shape_of({ grid = 4, block = 1, cluster = 4 }, pairs) end, "{2, 1, 1}")
      refused({ grid = 5, block = 1, cluster = 2 }, "not a multiple of the cluster's 2")
      refused({ grid = 64, block = 1, cluster = 64 }, "cluster")
    end)
  end)

  describe("that faults", function()
    local function run(waits)
      return support.run([=[
        local module = cuda.module [[
          __global__ void innocent(int *x) { *x = 1; }
          __global__ void guilty(int *x) { x[1LL << 40] = 1; }]]
        local x = cuda.zeros(1, "int32")
        module:kernel("innocent"):launch(1, x)
        module:kernel("guilty"):launch(1, x)
        print(x[1])]=], { LUACUDA_SYNC = waits })
    end

    it("is reported at the next wait, and the process ends cleanly", function()
      local output, status = run("0")
      assert.equal(1, status)
      assert.matches("script.lua:7:.*CUDA_ERROR_ILLEGAL_ADDRESS", output)
      assert.matches("guilty", output)
      if not device.is_cpu then assert.matches("innocent", output) end
    end)

    it("is reported on its own line under LUACUDA_SYNC", function()
      local output, status = run("1")
      assert.equal(1, status)
      assert.matches("script.lua:6:.*guilty", output)
      assert.not_matches("innocent", output)
    end)
  end)

  it("has printed by the time that it has been waited for", function()
    local output = support.run_well([=[
      local kernel = cuda.kernel [[__global__ void k(int n) { printf("kernel %d\n", n); }]]
      kernel:launch({ grid = 1, block = 1 }, 1)
      cuda.synchronize()
      print("script")
      kernel:launch({ grid = 1, block = 1 }, 2)]=])
    assert.equal("kernel 1\nscript\nkernel 2\n", output)
  end)

  it("runs on its stream's device, and only with memory that it can reach", function()
    local output = support.run_well([=[
      local kernel = cuda.kernel [[
        __device__ int calls;
        __global__ void k(int *x) { *x = ++calls; }]]
      local near, far = cuda.zeros(1, "int32"), cuda.zeros(1, "int32", { device = 1 })
      local there = { grid = 1, block = 1, stream = cuda.device(1).stream }
      kernel:launch(there, far)
      kernel:launch(there, far)
      kernel:launch({ grid = 1, block = 1 }, near)
      print(near[1], far[1], select(2, pcall(kernel.launch, kernel, 1, far)))]=],
      { LUACUDA_DEVICE = "cpu", LUACUDA_CPU_DEVICES = "2" })
    assert.matches("^1\t2\t.*a buffer on device 1, which device 0 cannot reach", output)
  end)

  support.it_on_gpu("can launch kernels itself", function()
    local out = cuda.zeros(4, "int32")
    cuda.kernel([[
      __global__ void child(int *x, int base) { x[threadIdx.x] = base + threadIdx.x; }
      extern "C" __global__ void parent(int *x, int base) { child<<<1, 4>>>(x, base); }]],
      { name = "parent" }):launch(ONE, out, 10)
    assert.same({ 10, 11, 12, 13 }, out:totable())
  end)
end)
