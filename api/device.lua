---@meta cuda

---GPU work from Lua. `require "cuda"` touches no driver until a device is first needed.
---@class cuda
---@field version string luacuda's version.
local cuda = {}

---A GPU, or the CPU device.
---@class cuda.Device
---@field ordinal integer CUDA's number for the device, from 0.
---@field name string The product name.
---@field uuid string As nvidia-smi shows it: "GPU-...".
---@field total_memory integer In bytes.
---@field compute_capability number Such as 9.0.
---@field is_cpu boolean Whether this is the CPU device.
---@field stream cuda.Stream Where work goes unless another stream is chosen.
---@field upload_stream cuda.Stream A stream for uploads that should overlap kernels.
---@field download_stream cuda.Stream A stream for downloads that should overlap kernels.
local Device = {}

---@class cuda.DeviceNeeds
---@field min_memory? number In bytes.
---@field min_capability? number

---Lists the devices. The first has ordinal 0.
---@return cuda.Device[]
function cuda.devices() end

---The current device; or the one with this ordinal, PCI bus id or UUID; or the first that meets the
---needs. It does not become current: `cuda.use` does that.
---@param which? integer|string|cuda.Device|cuda.DeviceNeeds
---@return cuda.Device
function cuda.device(which) end

---Makes a device or stream current for the running coroutine. A coroutine that has chosen nothing
---follows the main thread.
---@param choice cuda.Device|cuda.Stream|integer
---@return cuda.Guard guard Restores the previous choice when closed, but not when collected.
function cuda.use(choice) end

---What `cuda.use` returns.
---@class cuda.Guard
local Guard = {}

---Restores the previous device and stream.
function Guard:close() end

---Waits for all that this Lua state has queued on the current device, and runs the due callbacks.
function cuda.synchronize() end

---Waits for all that this Lua state has queued on the device, and runs the due callbacks.
function Device:synchronize() end

---In bytes.
---@class cuda.MemoryInfo
---@field free integer On the whole device.
---@field total integer
---@field used integer By this Lua state's device and managed buffers.
---@field reserved integer `used`, and what the pool keeps for later buffers.
---@field pinned integer By this Lua state's pinned buffers.

---How much memory is free, and how much this Lua state holds once its array math is queued.
---@return cuda.MemoryInfo
function Device:memory_info() end

---Waits, then gives the driver all the memory that no buffer holds.
function Device:trim() end

---Ends this handle. The device and its buffers go on, and `cuda.device` gives a new handle.
function Device:close() end

return cuda
