-- Finding values, and the greatest among them.

local axes = require "cuda.array.axes"
local bisection = require "cuda.array.bisection"
local check = require "cuda.check"
local native = require "cuda.native"
local operands = require "cuda.array.operands"
local promotion = require "cuda.array.promotion"

local cuda = native.functions

local M = {}

---The dtype in which a buffer is compared with the second argument.
---@param x cuda.Buffer
---@param other any
---@return cuda.Dtype
local function ordered_dtype(x, other)
  return bisection.dtype(promotion.common { x.dtype, operands.check(2, other) })
end

---@param values cuda.Operand
---@param options? cuda.SearchOptions
---@return any
function M:searchsorted(values, options)
  check.vector(1, self)
  local dtype = ordered_dtype(self, values)
  options = check.options(3, options, { side = "string", sorter = "buffer" })
  local side, sorter = check.choice("side", options.side, { "left", "right" }), options.sorter
  if sorter and (sorter.ndim ~= 1 or #sorter ~= #self) then
    native.raise(("bad option 'sorter' (shape {%d} expected, got %s)")
      :format(#self, axes.text(sorter.shape)))
  end
  local sorted = operands.convert(sorter and self:take(sorter) or self, dtype)
  local count = bisection.counter(dtype, side == "right")
  local positions = cuda.map(function(value) return count(sorted, value) + 1 end,
    operands.buffer(values, dtype, self))
  return native.is_buffer(values) and positions or positions:totable()
end

---@param values cuda.Operand
---@param options? cuda.MembershipOptions
---@return cuda.Buffer
function M:isin(values, options)
  local dtype = ordered_dtype(check.buffer(1, self), values)
  local inverts = check.options(3, options, { invert = "boolean" }).invert == true
  if not native.is_buffer(values) then return (inverts and self.ne or self.eq)(self, values) end
  local sorted = axes.flatten(operands.convert(values, dtype)):sort()
  local count = bisection.counter(dtype, true)
  return cuda.map(function(value)
    local last = count(sorted, value)
    return (last > 0 and sorted[last] == value) ~= inverts
  end, operands.convert(self, dtype))
end

---@param k integer
---@param options? cuda.TopOptions
---@return cuda.Buffer values, cuda.Buffer positions
function M:topk(k, options)
  check.buffer(1, self)
  options = check.options(3, options, { axis = "integer", largest = "boolean" })
  local axis = check.axis(options.axis or -1, self)
  k = check.integer(2, k, 0, self.shape[axis])
  local order <close> = self:argsort { axis = axis, descending = options.largest ~= false }
  local positions = order:slice(1, k, axis):clone()
  return self:take_along(positions, { axis = axis }), positions
end

return M
