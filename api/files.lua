---@meta

---@class cuda
local cuda = {}

---@class cuda.Buffer
local Buffer = {}

---Reads a `.npy` or PNG file. An image is `{height, width, channels}` of uint8 or uint16.
---@param path string
---@param options? cuda.BufferOptions
---@return cuda.Buffer
function cuda.load(path, options) end

---Writes a `.npy` or `.png` file, as the name says. If that fails, an old file stays whole.
---@param path string
function Buffer:save(path) end
