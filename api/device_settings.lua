---@meta

---@class cuda
local cuda = {}

---The name of a driver error, such as `"CUDA_ERROR_OUT_OF_MEMORY"` for 2; nil if there is none.
---@param code integer A `CUresult`.
---@return string?
function cuda.error_name(code) end

---The driver's description of an error; nil if there is none.
---@param code integer A `CUresult`.
---@return string?
function cuda.error_string(code) end

---@class cuda.Device
---@field pool cuda.Pool luacuda's own, from which buffers come.
---@field default_pool cuda.Pool The one that CUDA makes for the device.
---@field current_pool cuda.Pool The one that a host's `cudaMallocAsync` uses.
local Device = {}

---The primary context's flags, by the names of `CU_CTX_*`.
---@class cuda.DeviceFlags
---@field schedule? cuda.WaitPolicy How the driver's own waits pass the time.
---@field map_host? boolean Setting it changes nothing: pinned memory is always mapped.
---@field lmem_resize_to_max? boolean
---@field coredump_enable? boolean
---@field user_coredump_enable? boolean
---@field sync_memops? boolean

---@alias cuda.WaitPolicy "auto"|"spin"|"yield"|"blocking_sync"

---Reads the flags.
---@return cuda.DeviceFlags
function Device:flags() end

---Changes the flags that are given, for the whole process.
---@param flags cuda.DeviceFlags
function Device:set_flags(flags) end

---@alias cuda.Limit
---| "stack_size"
---| "printf_fifo_size"
---| "malloc_heap_size"
---| "dev_runtime_sync_depth"
---| "dev_runtime_pending_launch_count"
---| "max_l2_fetch_granularity"
---| "persisting_l2_cache_size"

---Reads a limit. The names are those of `CU_LIMIT_*`.
---@param name cuda.Limit
---@return integer
function Device:limit(name) end

---Waits for the device, then sets a limit for the whole process. The driver may round it.
---@param name cuda.Limit
---@param value integer
function Device:set_limit(name, value) end

---How kernels with no preference of their own divide shared memory and L1 cache.
---@return "none"|"shared"|"l1"|"equal"
function Device:cache_config() end

---Sets that preference, for the whole process.
---@param preference "none"|"shared"|"l1"|"equal"
function Device:set_cache_config(preference) end

---Waits for the device, then makes all the persisting lines of its L2 cache normal ones.
function Device:reset_persisting_l2() end

---The priorities that a stream can have.
---@return integer lowest 0, the default.
---@return integer highest A negative number.
function Device:priority_range() end

---Waits, closes this Lua state's handles on the device, and lets go of its context. Kernels stay
---usable, and so does all that a host application has there.
function Device:reset() end

---@class cuda.Fault
---@field name string Such as `"CUDA_ERROR_ILLEGAL_ADDRESS"`.
---@field code integer Its `CUresult`.
---@field message string As it is raised.
---@field fatal boolean Whether it has ended CUDA for the process, as on a GPU it does.

---The latest fault of a CUDA C++ kernel, or nil. It neither waits nor clears the fault.
---@return cuda.Fault?
function Device:fault() end

---Whether the hardware lets this device's kernels use the peer's memory.
---@param peer cuda.Device|integer
---@return boolean
function Device:can_access_peer(peer) end

---Lets this device's kernels use the peer's buffers, old and new. It works one way.
---@param peer cuda.Device|integer
function Device:enable_peer_access(peer) end

---Waits for this device, then ends that access.
---@param peer cuda.Device|integer
function Device:disable_peer_access(peer) end

---Lists the devices to which access is enabled.
---@return cuda.Device[]
function Device:peers() end

---@alias cuda.PeerAttribute
---| "performance_rank"
---| "access_supported"
---| "native_atomic_supported"
---| "cuda_array_access_supported"
---| "only_partial_native_atomic_supported" # from CUDA 13

---Reads an attribute of the link to the peer. The names are those of `CU_DEVICE_P2P_ATTRIBUTE_*`.
---@param peer cuda.Device|integer
---@param name cuda.PeerAttribute
---@return integer
function Device:peer_attribute(peer, name) end

---Gives the driver the spare memory of graphs that allocate: a host application's, not luacuda's.
function Device:trim_graph_memory() end

---A stream-ordered memory pool.
---@class cuda.Pool
---@field device cuda.Device Whose memory it holds.
---@field handle integer The CUmemoryPool, for other libraries.
local Pool = {}

---@alias cuda.PoolAttribute
---| "release_threshold" # the bytes that `synchronize` leaves; `math.maxinteger` for all
---| "reserved_mem_current"
---| "reserved_mem_high" # can be set to 0, which restarts it
---| "used_mem_current"
---| "used_mem_high" # can be set to 0, which restarts it
---| "reuse_follow_event_dependencies" # 1 or 0
---| "reuse_allow_opportunistic" # 1 or 0
---| "reuse_allow_internal_dependencies" # 1 or 0

---Reads a statistic or a setting. The names are those of `CU_MEMPOOL_ATTR_*`.
---@param name cuda.PoolAttribute
---@return integer
function Pool:attribute(name) end

---Reads them all.
---@return table<cuda.PoolAttribute, integer>
function Pool:attributes() end

---Changes a setting.
---@param name cuda.PoolAttribute
---@param value integer
function Pool:set_attribute(name, value) end

---Waits for the device, then gives the driver the pool's spare memory.
---@param bytes_to_keep? integer The pool stays at least this large, if it is now.
function Pool:trim(bytes_to_keep) end

---Ends this handle. The pool goes on.
function Pool:close() end

---@class cuda.Stream
local Stream = {}

---@alias cuda.AccessProperty "normal"|"streaming"|"persisting"

---@class cuda.WindowOptions
---@field hit_ratio? number The share of the window that is treated as `hit`; 1 by default.
---@field hit? cuda.AccessProperty `"persisting"` by default.
---@field miss? "normal"|"streaming" For the rest; `"streaming"` by default.

---Tells the L2 cache how the stream's later kernels use a buffer. It is only a hint.
---@param buffer cuda.Buffer|nil nil ends the window.
---@param options? cuda.WindowOptions
function Stream:set_l2_window(buffer, options) end

---@class cuda.Window: cuda.WindowOptions
---@field ptr integer
---@field nbytes integer

---Reads the window; nil if there is none.
---@return cuda.Window?
function Stream:l2_window() end

---How the driver's own waits for this stream pass the time.
---@return cuda.WaitPolicy
function Stream:synchronization_policy() end

---Sets that policy. luacuda's waits do not follow it: they spin briefly, then sleep.
---@param policy cuda.WaitPolicy
function Stream:set_synchronization_policy(policy) end

---Takes the window and the policy of another stream of the same device, but not its priority.
---@param source cuda.Stream
function Stream:copy_attributes(source) end
