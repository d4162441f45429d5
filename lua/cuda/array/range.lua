-- Buffers of evenly spaced numbers: cuda.range and cuda.linspace.

local check = require "cuda.check"
local native = require "cuda.native"
local promotion = require "cuda.array.promotion"
local types = require "cuda.compiler.types"

local cuda = native.functions
local global_index = cuda.global_index

local M = {}

---@param name string
---@param position integer
---@param value any
local function check_finite(name, position, value)
  check.argument(math.type(value) and value - value == 0, name, position, "finite number", value)
end

---The two arguments that end a call, of which the dtype is the fourth.
---@param name string
---@param dtype any
---@param options any
local function check_dtype_and_options(name, dtype, options)
  check.argument(types.dtypes[dtype] and dtype ~= "bool", name, 4, "a numeric dtype", dtype)
  check.argument(options == nil or type(options) == "table", name, 5, "table of options", options)
end

---An integer dtype must hold the values exactly, and a float must keep them finite.
---@param dtype cuda.Dtype
---@param ... number
local function check_fit(dtype, ...)
  for _, value in ipairs { ... } do
    local fits = cuda[dtype](value) == value
    if dtype == "uint64" then fits = 0 <= value and value < 2 ^ 64 and value % 1 == 0 end
    if promotion.kind(dtype) == "float" then fits = math.abs(cuda[dtype](value)) < math.huge end
    if not fits then
      native.raise(("%s does not fit %s"):format(native.describe(value), dtype))
    end
  end
end

---The kernel of both `range` and `linspace`.
---@type fun(out: cuda.Buffer, first: number, step: number, last: number, round: function)
local function progression(out, first, step, last, round)
  local i = global_index()
  if i <= #out then out[i] = round(i == #out and last or (i - 1) * step + first) end
end

---Where the step itself would underflow to zero, each position is divided first, as in NumPy.
---@type fun(out: cuda.Buffer, first: number, distance: number, last: number, round: function)
local function interpolation(out, first, distance, last, round)
  local i = global_index()
  if i <= #out then out[i] = round(i == #out and last or (i - 1) / (#out - 1) * distance + first) end
end

---@param value number
---@return number
local function unrounded(value) return value end

-- Unfused, the product is rounded as it is in Lua and in NumPy.
local progression_kernel = cuda.kernel(progression, { name = "range", fma = false })
local interpolation_kernel = cuda.kernel(interpolation, { name = "range", fma = false })

---@param kernel cuda.LuaKernel
---@param count integer
---@param dtype cuda.Dtype
---@param options? cuda.BufferOptions
---@param first number
---@param step number
---@param last number
---@param round function
---@return cuda.Buffer
local function make_progression(kernel, count, dtype, options, first, step, last, round)
  local out = cuda.empty(count, dtype, options)
  if count == 0 then return out end
  local _ <close> = out.device ~= cuda.device() and cuda.use(out.device) or nil
  -- From 2^63 on, a float has no Lua integer to be stored as.
  if dtype == "uint64" then round = cuda.uint64 end
  kernel:launch(count, out, first, step, last, round)
  return out
end

---The whole steps that fit before `last`. The distance may need all 64 bits, as an unsigned number.
---@param first integer
---@param last number
---@param step integer
---@return number
local function integer_steps(first, last, step)
  if step > 0 and first > last or step < 0 and first < last then return -1 end
  last = math.tointeger((step > 0 and math.floor or math.ceil)(last))
    or step > 0 and math.maxinteger or math.mininteger
  if step < 0 then first, last, step = last, first, -step end
  local distance = last - first
  if math.ult(distance, step) then return 0 end
  if step < 0 then return 1 end
  local steps = (distance >> 1) // step << 1
  steps = steps + (math.ult(distance - steps * step, step) and 0 or 1)
  return steps >= 0 and steps or math.huge
end

---An end that only rounding puts out of reach is included: 0, 0.3, 0.1 gives four numbers.
---@param first number
---@param last number
---@param step number
---@return number
local function float_steps(first, last, step)
  local slack = 2 ^ -51 * (math.abs(first + 0.0) + math.abs(last + 0.0)) / math.abs(step + 0.0)
  return math.floor((last - (first + 0.0)) / step + math.min(slack, 0.25))
end

---@param first number
---@param last number
---@param step? number
---@param dtype? cuda.Dtype
---@param options? cuda.BufferOptions
---@return cuda.Buffer
function M.range(first, last, step, dtype, options)
  if step == nil then step = 1 end
  check_finite("range", 1, first)
  check_finite("range", 2, last)
  check_finite("range", 3, step)
  if step == 0 then check.refuse("range", 3, "the step is zero") end
  -- As in a `for` loop, the limit has no say in whether the numbers are integers.
  local is_whole = math.type(first) == "integer" and math.type(step) == "integer"
  if dtype == nil then dtype = is_whole and "int64" or "float64" end
  check_dtype_and_options("range", dtype, options)

  local steps = (is_whole and integer_steps or float_steps)(first, last, step)
  if steps >= 1 << 60 then native.raise("the range has more elements than any memory holds") end
  if steps < 0 then return cuda.empty(0, dtype, options) end
  if not is_whole then first, step = first + 0.0, step + 0.0 end
  local final = steps * step + first
  if not is_whole and (final - last) * step > 0 then final = last + 0.0 end
  check_fit(dtype, first, steps > 0 and first + step or first, final)
  return make_progression(progression_kernel, steps + 1, dtype, options, first, step, final,
    unrounded)
end

---@param first number
---@param last number
---@param count integer
---@param dtype? cuda.Dtype
---@param options? cuda.BufferOptions
---@return cuda.Buffer
function M.linspace(first, last, count, dtype, options)
  check_finite("linspace", 1, first)
  check_finite("linspace", 2, last)
  local length = math.type(count) and math.tointeger(count) or -1
  check.argument(length >= 0, "linspace", 3, "a count of 0 or more", count)
  if dtype == nil then dtype = "float64" end
  check_dtype_and_options("linspace", dtype, options)

  first, last = first * 1.0, (length > 1 and last or first) * 1.0
  local round = promotion.kind(dtype) == "integer" and math.floor or unrounded
  check_fit(dtype, round(first), round(last))
  local gaps = math.max(length - 1, 1)
  local step = (last - first) / gaps
  if step - step ~= 0 then native.raise("the distance between the ends overflows float64") end
  local kernel = progression_kernel
  if step == 0 then kernel, step = interpolation_kernel, last - first end
  return make_progression(kernel, length, dtype, options, first, step, last, round)
end

return M
