-- Copies in which the elements are shifted, repeated or surrounded.

local axes = require "cuda.array.axes"
local check = require "cuda.check"
local dtypes = require "cuda.dtypes"
local native = require "cuda.native"

local cuda = native.functions

local M = {}

---@param shape integer[]
---@param x cuda.Buffer
---@return cuda.Buffer
local function empty_beside(shape, x) return cuda.empty(shape, x.dtype, { device = x.device }) end

---Each axis with a shift cuts the copy in two.
---@param target cuda.Buffer
---@param source cuda.Buffer
---@param shifts table<integer, integer> by axis, less than its length
---@param axis integer the first that is left to shift
local function copy_rolled(target, source, shifts, axis)
  while axis <= source.ndim and (shifts[axis] or 0) == 0 do axis = axis + 1 end
  local shift = shifts[axis]
  if not shift then
    target:copy_from(source)
    return
  end
  local head, tail = source:slice(1, -shift - 1, axis), source:slice(-shift, -1, axis)
  copy_rolled(target:slice(1, shift, axis), tail, shifts, axis + 1)
  copy_rolled(target:slice(shift + 1, -1, axis), head, shifts, axis + 1)
end

---@param shift integer|integer[]
---@param options? cuda.AxesOptions
---@return cuda.Buffer
function M:roll(shift, options)
  check.buffer(1, self)
  local given = check.integers(2, shift)
  local named = check.options(3, options, { axis = "integers" }).axis
  local source, rolled, shifts = named and self or axes.flatten(self), named or { 1 }, {}
  if #given ~= 1 and #given ~= #rolled then
    check.refuse(2, "one shift, or one for each axis in the options, expected; got %d", #given)
  end
  for place, axis in ipairs(rolled) do
    axis = check.axis(axis, source)
    local length = math.max(source.shape[axis], 1)
    shifts[axis] = ((shifts[axis] or 0) + (given[place] or given[1]) % length) % length
  end
  local out = empty_beside(self.shape, self)
  if out.size > 0 then copy_rolled(out:reshape(source.shape), source, shifts, 1) end
  return out
end

---A copy with each axis as a whole `outer` times, and each of its positions `inner` times.
---@param x cuda.Buffer
---@param outer table<integer, integer> by axis; 1 by default
---@param inner table<integer, integer>
---@return cuda.Buffer
local function repeated(x, outer, inner)
  local shape, own_strides, lengths, strides = x.shape, x.strides, {}, {}
  local function add_axis(length, stride)
    if length ~= 1 then lengths[#lengths + 1], strides[#strides + 1] = length, stride end
  end
  for axis, length in ipairs(shape) do
    add_axis(outer[axis] or 1, 0)
    add_axis(length, own_strides[axis])
    add_axis(inner[axis] or 1, 0)
    shape[axis] = axes.times(axes.times(length, outer[axis] or 1), inner[axis] or 1)
  end
  local out = empty_beside(shape, x)
  if out.size > 0 then out:reshape(lengths):copy_from(native.strided_view(x, lengths, strides)) end
  return out
end

---@param repetitions integer|integer[]
---@return cuda.Buffer
function M:tile(repetitions)
  local shape = check.buffer(1, self).shape
  local counts = check.shape(2, repetitions)
  while #counts < #shape do table.insert(counts, 1, 1) end
  while #shape < #counts do table.insert(shape, 1, 1) end
  return repeated(self:reshape(shape), counts, {})
end

---@param counts integer|cuda.Buffer
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function M:repeat_each(counts, options)
  check.buffer(1, self)
  local axis = check.options(3, options, { axis = "integer" }).axis
  local source = axis and self or axes.flatten(self)
  axis = check.axis(axis or 1, source)
  if type(counts) == "number" then
    return repeated(source, {}, { [axis] = check.integer(2, counts, 0) })
  end
  check.argument(native.is_buffer(counts), 2, "integer or buffer", counts)
  ---@cast counts cuda.Buffer
  local length = source.shape[axis]
  local fits = counts.ndim <= 1 and (counts.size == length or counts.size == 1)
  if not (fits and dtypes[counts.dtype].least) then
    check.refuse(2, "1 or %d integers expected, got %s of shape %s", length, counts.dtype,
      axes.text(counts.shape))
  end
  if length == 0 then return axes.copy(source) end
  check.may_wait("repeat_each with a buffer of counts")
  counts = counts:astype("int64")
  local ends = counts:broadcast_to(length):cumsum()
  if cuda.minimum(counts, ends):min() < 0 then
    check.refuse(2, "a count is negative, or too large")
  end
  return source:take(ends:searchsorted(axes.positions(ends[length], self.device)), { axis = axis })
end

-- Each turns offsets from the first element, which may lie beyond either end, into ones within.
---@type table<string, fun(offset: cuda.Buffer, length: integer): cuda.Buffer>
local FOLDINGS = {
  edge = function(offset, length) return offset:clip(0, length - 1) end,
  wrap = function(offset, length) return offset % length end,
  reflect = function(offset, length)
    local period = math.max(2 * length - 2, 1)
    return cuda.minimum(offset % period, -offset % period)
  end,
  symmetric = function(offset, length)
    return cuda.minimum(offset % (2 * length), ~offset % (2 * length))
  end,
}
local MODES = { "constant", "edge", "reflect", "symmetric", "wrap" }

---@param widths any
---@param shape integer[]
---@return integer[][] # before and after each axis
local function check_widths(widths, shape)
  local is_by_axis, pairs_by_axis = type(widths) == "table" and type(widths[1]) == "table", {}
  if is_by_axis and #widths ~= #shape then
    check.refuse(2, "a pair for each of %d axes expected, got %d", #shape, #widths)
  end
  for axis = 1, math.max(#shape, 1) do
    local given = widths
    if is_by_axis then given = widths[axis] end
    local pair = check.shape(2, given)
    if type(given) == "number" then pair[2] = pair[1] end
    if #pair ~= 2 then check.refuse(2, "{before, after} expected, got %s", axes.text(pair)) end
    if pair[1] > math.maxinteger - pair[2] - (shape[axis] or 0) then
      native.raise("the result has more elements than any memory holds")
    end
    pairs_by_axis[axis] = shape[axis] and pair
  end
  return pairs_by_axis
end

---@param x cuda.Buffer
---@param widths integer[][]
---@param value number|boolean
---@return cuda.Buffer
local function surrounded(x, widths, value)
  check.fit(value, x.dtype)
  local shape = x.shape
  for axis, pair in ipairs(widths) do shape[axis] = pair[1] + shape[axis] + pair[2] end
  local out = empty_beside(shape, x)
  local inside = out
  for axis, pair in ipairs(widths) do
    if pair[1] > 0 then inside:slice(1, pair[1], axis):fill(value) end
    if pair[2] > 0 then inside:slice(-pair[2], -1, axis):fill(value) end
    inside = inside:slice(pair[1] + 1, shape[axis] - pair[2], axis)
  end
  inside:copy_from(x)
  return out
end

---@param widths integer|integer[]|integer[][]
---@param options? cuda.PadOptions
---@return cuda.Buffer
function M:pad(widths, options)
  local shape = check.buffer(1, self).shape
  widths = check_widths(widths, shape)
  options = check.options(3, options, { mode = "string", value = "any" })
  local mode, value = check.choice("mode", options.mode, MODES), options.value
  if mode == "constant" then
    if value == nil then value = self.dtype ~= "bool" and 0 end
    return surrounded(self, widths, value)
  end
  if value ~= nil then native.raise(("mode '%s' takes no 'value'"):format(mode)) end
  local out = self
  for axis, pair in ipairs(widths) do
    local length, added = shape[axis], pair[1] + pair[2]
    if added > 0 then
      if length == 0 then native.raise(("axis %d has no elements to pad with"):format(axis)) end
      local offset = axes.positions(length + added, self.device, -pair[1])
      out = out:take(FOLDINGS[mode](offset, length) + 1, { axis = axis })
    end
  end
  return out ~= self and out or axes.copy(self)
end

return M
