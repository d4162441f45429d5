-- A loop that shows how far it has come, if it takes a while and a terminal is watching.

local cuda = require "cuda"

local PATIENCE = 0.25 -- seconds

---Counts from 1 to `count`, as in `for step in progress("rendering", count) do`.
---@param label string
---@param count integer
---@return fun(): integer?
local function progress(label, count)
  local on_terminal = os.execute("test -t 2")
  local start, done, percent = cuda.clock(), 0, 0
  return function()
    if on_terminal and 100 * done >= (percent + 1) * count and done > 0 then
      percent = 100 * done // count
      cuda.synchronize() -- work that is only queued is not progress
      if cuda.clock() - start > PATIENCE then
        io.stderr:write("\r\27[K", done < count and ("%s %d%%"):format(label, percent) or "")
      end
    end
    done = done + 1
    return done <= count and done or nil
  end
end

return progress
