-- Joining buffers, and taking them apart.

local axes = require "cuda.array.axes"
local check = require "cuda.check"
local native = require "cuda.native"
local promotion = require "cuda.array.promotion"

local cuda = native.functions

local M = {}

---A plain copy of the first argument, which is a list of buffers, and the dtype in which they meet.
---@param list any
---@return cuda.Buffer[], cuda.Dtype
local function check_parts(list)
  check.argument(type(list) == "table", 1, "list of buffers", list)
  local parts, dtypes = {}, {}
  for index = 1, #list do
    local part = list[index]
    if not native.is_buffer(part) then
      check.refuse(1, "item %d is %s, not a buffer", index, native.describe(part))
    end
    parts[index] = part
    if part.dtype ~= dtypes[#dtypes] then table.insert(dtypes, part.dtype) end
  end
  if #parts == 0 then check.refuse(1, "list of buffers expected, got an empty one") end
  return parts, promotion.common(dtypes)
end

---@param parts cuda.Buffer[]
---@param axis integer
---@return integer[]
local function joined_shape(parts, axis)
  local shape = parts[1].shape
  for index = 2, #parts do
    local other = parts[index].shape
    local agrees = #other == #shape
    for each, length in ipairs(other) do
      agrees = agrees and (each == axis or length == shape[each])
    end
    if not agrees then
      native.raise(("cannot join shapes {%s} and {%s} (item %d) along axis %d")
        :format(table.concat(parts[1].shape, ", "), table.concat(other, ", "), index, axis))
    end
    shape[axis] = shape[axis] + other[axis]
    if shape[axis] < 0 then native.raise(("the joined axis %d overflows 64 bits"):format(axis)) end
  end
  return shape
end

---@param target cuda.Buffer a view, which this closes
---@param part cuda.Buffer
local function place(target, part)
  local _ <close> = target
  local converted <close> = part.dtype ~= target.dtype and part:astype(target.dtype) or nil
  target:copy_from(converted or part)
end

---@param list cuda.Buffer[]
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function M.concat(list, options)
  local parts, dtype = check_parts(list)
  local axis = check.axis(check.options(2, options, { axis = "integer" }).axis or 1, parts[1])
  local out, filled = cuda.empty(joined_shape(parts, axis), dtype, { device = parts[1].device }), 0
  for _, part in ipairs(parts) do
    local length = part.shape[axis]
    if length > 0 then place(out:slice(filled + 1, filled + length, axis), part) end
    filled = filled + length
  end
  return out
end

---@param list cuda.Buffer[]
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function M.stack(list, options)
  local parts, dtype = check_parts(list)
  local shape = parts[1].shape
  local axis = axes.of_result(check.options(2, options, { axis = "integer" }).axis or 1, #shape + 1)
  local first = axes.text(shape)
  for index, part in ipairs(parts) do
    local other = axes.text(part.shape)
    if other ~= first then
      native.raise(("cannot stack shapes %s and %s (item %d)"):format(first, other, index))
    end
  end
  table.insert(shape, axis, #parts)
  local out = cuda.empty(shape, dtype, { device = parts[1].device })
  for index, part in ipairs(parts) do place(out:select(axis, index), part) end
  return out
end

-- Half of what Lua's stack holds.
local MOST_RESULTS = 500000

---@param options? cuda.AxisOptions
---@return cuda.Buffer ...
function M:unstack(options)
  check.buffer(1, self)
  local axis = check.axis(check.options(2, options, { axis = "integer" }).axis or 1, self)
  local length, parts = self.shape[axis], {}
  if length > MOST_RESULTS then
    native.raise(("%d slices are too many to return; take each with :select"):format(length))
  end
  for index = 1, length do parts[index] = self:select(axis, index) end
  return table.unpack(parts)
end

return M
