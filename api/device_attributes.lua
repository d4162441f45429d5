---@meta

---@class cuda
local cuda = {}

---The newest CUDA version that the driver supports.
---@return integer major
---@return integer minor
function cuda.driver_version() end

---The version of the CUDA headers that luacuda was built with. Touches no driver.
---@return integer major
---@return integer minor
function cuda.toolkit_version() end

---@class cuda.Device
---@field pci_bus_id string Such as `"0000:3B:00.0"`.
---@field multiprocessors integer How many it has.
---@field warp_size integer In threads.
---@field max_threads_per_block integer Along all three axes together.
---@field max_block integer[] The largest block along x, y and z, in threads.
---@field max_grid integer[] The largest grid along x, y and z, in blocks.
---@field shared_memory_per_block integer The most bytes that a launch can have.
---@field shared_memory_per_multiprocessor integer In bytes.
---@field clock_khz integer The multiprocessors' peak clock.
---@field memory_clock_khz integer The memory's peak clock.
---@field memory_bus_width integer In bits.
---@field context integer The primary context's `CUcontext`. Reading it opens the context.
local Device = {}

---Reads an attribute by the lower-case name of its `CU_DEVICE_ATTRIBUTE_*`, such as
---`"l2_cache_size"`. A yes or no comes as 1 or 0.
---@param name string
---@return integer
function Device:attribute(name) end

---Reads every attribute that the driver knows.
---@return table<string, integer>
function Device:attributes() end
