---@meta

---@class cuda
local cuda = {}

---@class cuda.ProfileOptions
---@field trace? string A file to write the timeline to, in the Chrome trace format.

---All the calls of one name from one line of the script.
---@class cuda.ProfileEntry
---@field kind "kernel"|"copy"|"fill"|"graph"|"range" What was called.
---@field name string A kernel's, a range's, a copy's such as `"upload"`, or `"fused: add, exp"`.
---@field source string The script, as errors name it; `"?"` when none was running.
---@field line integer In that script, or 0.
---@field calls integer How many there were.
---@field untimed_calls integer Those of them that `seconds` lacks.
---@field seconds number Their device time in all; for a range, its host time.
---@field bytes integer Copied or filled in all.

---What `cuda.profile` found. `print` shows it as `--profile` does.
---@class cuda.Profile
---@field operations cuda.ProfileEntry[] Kernels, copies, fills and replays, the longest first.
---@field ranges cuda.ProfileEntry[] The spans of `cuda.profile_range`, the longest first.
---@field seconds number From the start of the profile to its end.
---@field device_seconds number The sum over `operations`.
---@field compile_seconds number Spent in NVRTC and in the kernel cache.
---@field compiles integer How many sources NVRTC compiled.
---@field cache_hits integer How many came from the cache instead.
---@field peak_memory integer The most bytes of device and managed memory that buffers held at once.
---@field peak_pinned_memory integer The same for pinned memory.
---@field dropped_spans integer How many spans came after the trace was full.

---Runs `fn`, waits for the work that it queued, and tells where the time went.
---@param fn function It may yield, and may take profiles of its own.
---@param options? cuda.ProfileOptions
---@return cuda.Profile profile
---@return any ... The results of `fn`.
function cuda.profile(fn, options) end

---A stretch of the script that has a name.
---@class cuda.ProfileRange
local ProfileRange = {}

---Marks a span, until the guard is closed, in profiles and traces and, through NVTX, in Nsight.
---@param name string
---@return cuda.ProfileRange guard
function cuda.profile_range(name) end

---Ends the span.
function ProfileRange:close() end
