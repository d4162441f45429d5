---@meta

---@class cuda
local cuda = {}

---Recorded work, which is replayed with one call. It holds every buffer and kernel that it uses.
---@class cuda.Graph
---@field device cuda.Device The device that was current when it was recorded.
---@field node_count integer How many launches, copies and fills it has.
local Graph = {}

---Records what `fn` queues, without running it. Lua values are frozen as recorded.
---@param fn function It may not read a buffer, wait, yield or add a callback.
---@return cuda.Graph graph
---@return any ... The results of `fn`.
function cuda.graph(fn) end

---Replays the work, ordered as one operation over all that it reads and writes.
---@param stream? cuda.Stream The current stream by default.
function Graph:launch(stream) end

---Ends the graph. Replays that are queued still run.
function Graph:close() end
