---@meta

---@class cuda
---@field new_axis userdata In an index: an axis of length 1.
---@field rest userdata In an index: all the axes that no other item names.
local cuda = {}

---For one axis: a position, `{first, last [, step]}`, `{}`, a buffer of positions or a mask,
---`cuda.new_axis` or `cuda.rest`.
---@alias cuda.IndexItem integer|integer[]|cuda.Buffer|userdata

---What `x[index]` takes: a row's number, a mask, positions, or a list with an item for each axis.
---@alias cuda.Index integer|cuda.Buffer|cuda.IndexItem[]

---@class cuda.Buffer
local Buffer = {}

---Adds to `x[index]` in place, once for each time that a position occurs.
---@param index cuda.Index
---@param value cuda.Operand|table Broadcast and converted as by `assign`.
---@return cuda.Buffer self
function Buffer:add_at(index, value) end

---The positions of the elements that are true, or not zero, in row-major order. It waits.
---@return cuda.Buffer ... An int64 vector for each axis.
function Buffer:nonzero() end
