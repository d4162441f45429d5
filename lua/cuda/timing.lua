-- cuda.time: the median device time of a function's work.

local check = require "cuda.check"
local cuda = require "cuda"
local native = require "cuda.native"

local M = {}

local DEFAULT_RUNS = 10

---@param fn function
---@param runs? integer
---@return number seconds
function M.time(fn, runs)
  check.argument(type(fn) == "function", 1, "function", fn)
  local count = runs == nil and DEFAULT_RUNS or check.integer(2, runs, 1)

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
