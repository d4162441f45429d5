-- The toolkit's device libraries. A GPU and the CPU device must both pass.
local cuda = require "cuda"
local each_thread = require "spec.cpu.each_thread"

local function checker(file)
  local module = cuda.load_module("spec/cpu/kernels/" .. file)
  return function(...) each_thread.check(module, ...) end
end

local check = checker("libraries.cu")

describe("CUB", function()
  if cuda.compiler_info().version == "12.4" then
    return pending("runs (NVRTC 12.4 cannot compile it)")
  end
  local check_cub = checker("cub.cu")

  it("reduces a block that ends mid-warp", function()
    check_cub("block_reduce", { grid = 2, block = 100 }, function(t)
      return t == 0 and 4950 * 10000 + 36 * 37 // 2 or 0
    end)
  end)

  it("scans a block", function()
    check_cub("block_scan", { block = 96 }, function(t) return t * (t - 1) // 2 << 32 end)
  end)

  it("sorts a block", function()
    check_cub("block_sort", { block = 128 }, function(t)
      return (2 * t - 100) * 1000 + 2 * t - 99
    end)
  end)

  it("reduces and scans parts of a warp", function()
    check_cub("warp_primitives", { block = 64 }, function(t)
      return (t % 4 == 0 and 4 * t + 6 or 0) * 10 + t % 8 + 1
    end)
  end)
end)

describe("Cooperative groups", function()
  it("work in tiles smaller and larger than a warp", function()
    check("tiles", { grid = 2, block = 256 }, function(t) return (t | 127) * 100 + t % 16 + 1 end)
  end)

  it("gather the lanes that took a branch", function()
    check("coalesced_group", { block = 32 }, function(t)
      return t % 3 == 0 and 1100 + t // 3 or -1
    end)
  end)

  it("synchronise a whole grid", function()
    check("grid_sync", { grid = 12, block = 64, cooperative = true }, function()
      return 55 * 12 * 64
    end)
  end)

  it("copy to shared memory asynchronously", function()
    check("asynchronous_copies", { block = 64 }, function(t) return 63 - t + (t + 1) % 64 * 100 end)
  end)
end)

describe("The other headers", function()
  it("give atomics with memory orders", function()
    check("standard_atomics", { block = 100 }, function() return 99 end)
  end)

  it("give half and bfloat16 arithmetic that rounds to even", function()
    check("halves", { block = 32 }, function(t)
      return 2000 * t + 256 + ({ [0] = t, t - 1, t, t + 1 })[t % 4]
    end)
  end)

  it("give C's mathematical functions", function()
    check("math_library", { block = 64 }, function(t)
      local x = t + 0.5
      local sum = math.sin(1e9 * x) + math.log(x) + x ^ 1.5 + math.atan(x, 2) + math.fmod(1e10, x)
      return math.floor(1e6 * sum + 0.5)
    end)
  end)
end)
