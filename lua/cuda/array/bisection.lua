-- Binary search in the order of `sort`, for the functions that `cuda.map` compiles.

local bisection = {}

---@type fun(a: number, b: number): boolean
local function precedes(a, b) return a < b or b ~= b and a == a end

---The dtype in which to search among these, as Lua's booleans have no order.
---@param dtype string
---@return cuda.Dtype
function bisection.dtype(dtype) return dtype == "bool" and "uint8" or dtype end

---A function that counts the items of a sorted vector that come before a value, or with
---`takes_equal` that do not come after it. Both have the dtype.
---@param dtype cuda.Dtype
---@param takes_equal boolean
---@return fun(sorted: cuda.Buffer, value: number): integer
function bisection.counter(dtype, takes_equal)
  local less = dtype == "uint64" and math.ult or precedes
  return function(sorted, value)
    local low, high = 0, #sorted
    while low < high do
      local middle = (low + high) // 2
      local item = sorted[middle + 1]
      if less(item, value) or takes_equal and not less(value, item) then
        low = middle + 1
      else
        high = middle
      end
    end
    return low
  end
end

return bisection
