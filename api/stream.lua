---@meta

---@class cuda
local cuda = {}

---A queue of device work. Streams run side by side, and luacuda inserts the waits between them.
---@class cuda.Stream
---@field device cuda.Device The device that runs its work.
---@field priority integer Lower numbers run first.
---@field blocking boolean Whether it synchronises with CUDA's legacy default stream.
---@field handle integer The CUstream, for other libraries.
local Stream = {}

---@class cuda.StreamOptions
---@field priority? integer 0 by default; lower numbers run first.
---@field blocking? boolean
---@field device? cuda.Device|integer

---Makes a stream.
---@param options? cuda.StreamOptions
---@return cuda.Stream
function cuda.stream(options) end

---The stream that the running coroutine's work goes to.
---@return cuda.Stream
function cuda.current_stream() end

---Waits for the stream's work, and runs the due callbacks.
function Stream:synchronize() end

---Tells whether all of the stream's work is done.
---@return boolean
function Stream:query() end

---Makes later work on this stream wait for an event, or for all that another stream holds now.
---@param other cuda.Event|cuda.Stream
function Stream:wait(other) end

---Records a new event after the stream's work so far.
---@return cuda.Event
function Stream:record() end

---Has `fn` called once the stream's work so far is done, inside a `synchronize` or `cuda.poll`.
---@param fn fun(error: string?) Gets the error if the stream has faulted.
function Stream:callback(fn) end

---Yields the running coroutine until the stream's work so far is done; `cuda.poll` resumes it.
---Raises the error of a Lua kernel in that work. Outside a coroutine it is `synchronize`.
---@async
function Stream:await() end

---Ends the stream. Its queued work still runs.
function Stream:close() end

---Runs the due callbacks and raises a kernel's error that no coroutine awaits, without waiting.
---@return integer count How many callbacks ran.
function cuda.poll() end

---A file descriptor that is readable while a callback is due. Do not read or close it.
---@return integer
function cuda.poll_fd() end

---A point in a stream.
---@class cuda.Event
---@field device cuda.Device The device whose streams can record it.
local Event = {}

---Makes an event.
---@param options? {timing?: boolean, device?: cuda.Device|integer} Without timing it is cheaper.
---@return cuda.Event
function cuda.event(options) end

---Puts the event after the stream's work so far.
---@param stream? cuda.Stream The current stream by default.
---@param options? {external?: boolean} In a graph, an external event is recorded by each replay.
---@return cuda.Event self
function Event:record(stream, options) end

---Tells whether the work before the event is done.
---@return boolean
function Event:query() end

---Waits for the work before the event, and runs the due callbacks.
function Event:synchronize() end

---Waits for both events, and gives the device time from `start` to this one.
---@param start cuda.Event
---@return number milliseconds
function Event:elapsed_ms(start) end

---Ends the event.
function Event:close() end

---Runs `fn` once to warm up, then gives the median device time of its work on all streams.
---@param fn function
---@param runs? integer 10 by default.
---@return number seconds
function cuda.time(fn, runs) end

---A steady wall clock for timing on the host. Only differences have a meaning.
---@return number seconds
function cuda.clock() end
