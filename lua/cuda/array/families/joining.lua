-- Buffers made of other buffers.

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

---@param list cuda.Buffer[]
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function M.concat(list, options)
  local parts, dtype = check_parts(list)
  local axis = check.axis(check.options(2, options, { axis = "integer" }).axis or 1, parts[1])
  local out, filled = cuda.empty(joined_shape(parts, axis), dtype, { device = parts[1].device }), 0
  for _, part in ipairs(parts) do
    local length = part.shape[axis]
    if length > 0 then
      local place <close> = out:slice(filled + 1, filled + length, axis)
      local converted <close> = part.dtype ~= dtype and part:astype(dtype) or nil
      place:copy_from(converted or part)
    end
    filled = filled + length
  end
  return out
end

return M
