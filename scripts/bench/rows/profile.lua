-- What a running profile adds to a launch.

local cuda = require "cuda"
local measure = require "measure"

local LAUNCHES = 5000

---@param is_profiled boolean
---@return fun(): fun(): number
local function launches(is_profiled)
  return function()
    local bump = cuda.kernel "__global__ void bump(int *x) { if (threadIdx.x == 0) ++*x; }"
    local x = cuda.zeros(1, "int32")
    local function sample()
      local before = x[1]
      local seconds = measure.wall(LAUNCHES, function(count)
        for _ = 1, count do
          bump:launch(1, x)
        end
      end)
      assert(x[1] == before + LAUNCHES, "wrong result")
      return seconds
    end
    return function()
      return is_profiled and select(2, cuda.profile(sample)) or sample()
    end
  end
end

return {
  {
    name = "launch",
    title = "launch while a profile is being taken",
    setup = launches(true),
    rivals = { ["no profile"] = launches(false) },
    cpu = true,
  },
}
