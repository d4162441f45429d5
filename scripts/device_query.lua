-- Describes every device, and checks that each one can hold and return data.

local cuda = require "cuda"

local MEBIBYTE = 1 << 20

for _, device in ipairs(cuda.devices()) do
  local memory = device:memory_info()
  local bandwidth = 2 * device.memory_clock_khz * 1e3 * device.memory_bus_width / 8
  print(("Device %d: %s"):format(device.ordinal, device.name))
  for _, line in ipairs {
    { "UUID", "%s", device.uuid },
    { "PCI bus id", "%s", device.pci_bus_id },
    { "Compute capability", "%.1f", device.compute_capability },
    { "Multiprocessors", "%d at %d MHz", device.multiprocessors, device.clock_khz // 1000 },
    { "Memory", "%d of %d MiB free", memory.free // MEBIBYTE, memory.total // MEBIBYTE },
    { "Peak bandwidth", "%.0f GB/s", bandwidth / 1e9 },
    { "L2 cache", "%d KiB", device:attribute("l2_cache_size") // 1024 },
    { "Shared memory a block", "%d KiB", device.shared_memory_per_block // 1024 },
    { "Threads a block", "%d", device.max_threads_per_block },
    { "Largest block", "%d x %d x %d", table.unpack(device.max_block) },
    { "Largest grid", "%d x %d x %d", table.unpack(device.max_grid) },
  } do
    print(("  %-23s" .. line[2]):format(line[1], table.unpack(line, 3)))
  end

  local probe <close> = cuda.array({ 3, 1, 4 }, "int32", { device = device })
  assert(table.concat(probe:clone():totable()) == "314", "wrong result")
  assert(memory.free <= memory.total and memory.total <= device.total_memory)
end
