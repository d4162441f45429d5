-- cuda.time.

local cuda = require "cuda"
local native = require "cuda.native"

local M = {}

local DEFAULT_RUNS = 10

---@param fn function
---@param runs? integer
---@return number seconds
function M.time(fn, runs)
  if type(fn) ~= "function" then
    native.raise(
      ("bad argument #1 to 'time' (function expected, got %s)"):format(native.describe(fn))
    )
  end
  local count = runs == nil and DEFAULT_RUNS or type(runs) == "number" and math.tointeger(runs)
  if not count or count < 1 then
    native.raise(
      ("bad argument #2 to 'time' (integer of at least 1 expected, got %s)"):format(
        native.describe(runs)
      )
    )
  end

  local start <close>, times = cuda.event(), {}
  local stop <close> = cuda.event()
  fn()
  for run = 1, count do
    cuda.synchronize()
    start:record()
    fn()
    native.join_streams()
    times[run] = stop:record():elapsed_ms(start) / 1000
  end
  table.sort(times)
  return (times[(count + 1) // 2] + times[count // 2 + 1]) / 2
end

return M
