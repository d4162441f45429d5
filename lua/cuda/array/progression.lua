-- The primitive that makes evenly spaced numbers.

local check = require "cuda.check"
local native = require "cuda.native"

local cuda = native.functions
local global_index = cuda.global_index

---Element i is `(i - 1) * step + first`, and the last is `last`. With `divides`, the step is the
---whole distance, and each position is divided by the number of gaps first.
---@class cuda.array.Progression
---@field count integer
---@field first number
---@field step number
---@field last number
---@field divides? boolean
---@field round? fun(value: number): number applied to each

---@type fun(out: cuda.Buffer, first: number, step: number, last: number, round: function)
local function stepping(out, first, step, last, round)
  local i = global_index()
  if i <= #out then out[i] = round(i == #out and last or (i - 1) * step + first) end
end

---@type fun(out: cuda.Buffer, first: number, distance: number, last: number, round: function)
local function dividing(out, first, distance, last, round)
  local i = global_index()
  if i > #out then return end
  out[i] = round(i == #out and last or (i - 1) / (#out - 1) * distance + first)
end

---@param value number
---@return number
local function unrounded(value) return value end

-- Unfused, the product is rounded as it is in Lua and in NumPy.
local stepping_kernel = cuda.kernel(stepping, { name = "range", fma = false })
local dividing_kernel = cuda.kernel(dividing, { name = "range", fma = false })

---A quantity must fit: here a negative integer is no pattern of bits to uint64.
---@param value number
---@param dtype cuda.Dtype
local function check_fit(value, dtype)
  if dtype == "uint64" and value < 0 then
    native.raise(("%s does not fit uint64"):format(native.describe(value)))
  end
  check.fit(value, dtype)
end

---@param terms cuda.array.Progression
---@param dtype cuda.Dtype
---@param options? cuda.BufferOptions
---@return cuda.Buffer
return function(terms, dtype, options)
  local count, first, round = terms.count, terms.first, terms.round or unrounded
  check_fit(round(first), dtype)
  -- With both ends, the second number shows that all are whole.
  if count > 2 and not terms.round then check_fit(first + terms.step, dtype) end
  check_fit(round(terms.last), dtype)
  local out = cuda.empty(count, dtype, options)
  if count == 0 then return out end
  local _ <close> = out.device ~= cuda.device() and cuda.use(out.device) or nil
  -- From 2^63 on, a float has no Lua integer to be stored as.
  if dtype == "uint64" then round = cuda.uint64 end
  local kernel = terms.divides and dividing_kernel or stepping_kernel
  kernel:launch(count, out, first, terms.step, terms.last, round)
  return out
end
