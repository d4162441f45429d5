-- Views with axes added, dropped, moved, reversed or stretched.

local axes = require "cuda.array.axes"
local check = require "cuda.check"
local native = require "cuda.native"

local M = {}

---@param value any the second argument
---@return integer[]
local function check_axes(value)
  if type(value) == "table" and rawget(value, "axis") then
    check.refuse(2, "the axis is no option here; write it alone")
  end
  return check.integers(2, value)
end

---@param axis integer|integer[]
---@return cuda.Buffer
function M:expand_dims(axis)
  local shape = check.buffer(1, self).shape
  local added = check_axes(axis)
  local rank = #shape + #added
  local _, is_new = axes.resolve(added, rank)
  for each = 1, rank do
    if is_new[each] then table.insert(shape, each, 1) end
  end
  return self:reshape(shape)
end

---@param axis? integer|integer[]
---@return cuda.Buffer
function M:squeeze(axis)
  local shape, kept = check.buffer(1, self).shape, {}
  local _, is_named = axes.resolve(axis ~= nil and check_axes(axis) or nil, self)
  for each, length in ipairs(shape) do
    if axis and is_named[each] and length ~= 1 then
      native.raise(("cannot drop axis %d of shape %s, as its length is not 1")
        :format(each, axes.text(shape)))
    end
    if length ~= 1 or not is_named[each] then table.insert(kept, length) end
  end
  return self:reshape(kept)
end

---@param source integer|integer[]
---@param destination integer|integer[]
---@return cuda.Buffer
function M:moveaxis(source, destination)
  check.buffer(1, self)
  local from, is_moved = axes.resolve(check.integers(2, source), self)
  local to, places = axes.resolve(check.integers(3, destination), self)
  if #to ~= #from then check.refuse(3, "%d axes need as many places, got %d", #from, #to) end
  local order = {}
  for axis = 1, self.ndim do
    if not is_moved[axis] then table.insert(order, axis) end
  end
  for axis = 1, self.ndim do
    if places[axis] then table.insert(order, axis, from[places[axis]]) end
  end
  return self:transpose(order)
end

---@return cuda.Buffer
function M:matrix_transpose()
  axes.require_matrices(check.buffer(1, self))
  return self:moveaxis(-1, -2)
end

---@param options? cuda.AxesOptions
---@return cuda.Buffer
function M:flip(options)
  check.buffer(1, self)
  local _, is_flipped = axes.resolve(check.options(2, options, { axis = "integers" }).axis, self)
  if self.size <= 1 then return self:reshape(self.shape) end
  local index = {}
  for axis = 1, self.ndim do index[axis] = is_flipped[axis] and { -1, 1, -1 } or {} end
  return self[index]
end

---@param shape cuda.Shape
---@return cuda.Buffer
function M:broadcast_to(shape)
  local own, own_strides = check.buffer(1, self).shape, self.strides
  shape = check.shape(2, shape)
  local strides, fits = {}, #own <= #shape
  for axis, length in ipairs(shape) do
    local from = axis + #own - #shape
    fits = fits and (own[from] == length or (own[from] or 1) == 1)
    strides[axis] = own[from] == length and own_strides[from] or 0
  end
  if not fits then
    native.raise(("shape %s does not broadcast to %s"):format(axes.text(own), axes.text(shape)))
  end
  return native.strided_view(self, shape, strides)
end

---@param ... cuda.Shape
---@return integer[]
function M.broadcast_shapes(...)
  local given, whole = table.pack(...), {}
  for position = 1, given.n do
    local shape, before = check.shape(position, given[position]), whole
    whole = {}
    for axis = 1, math.max(#shape, #before) do
      local a, b = before[#before + 1 - axis] or 1, shape[#shape + 1 - axis] or 1
      if a ~= b and a ~= 1 and b ~= 1 then
        native.raise(("cannot broadcast shapes %s and %s")
          :format(axes.text(before), axes.text(shape)))
      end
      table.insert(whole, 1, a == 1 and b or a)
    end
  end
  return whole
end

---@param ... cuda.Buffer
---@return cuda.Buffer ...
function M.broadcast_arrays(...)
  local buffers, shapes = table.pack(...), {}
  for position = 1, buffers.n do
    shapes[position] = check.buffer(position, buffers[position]).shape
  end
  local whole = M.broadcast_shapes(table.unpack(shapes))
  for position = 1, buffers.n do buffers[position] = M.broadcast_to(buffers[position], whole) end
  return table.unpack(buffers)
end

return M
