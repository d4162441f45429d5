-- Prints the seconds from `cuda.kernel` to the end of a process's first launch of a Lua kernel,
-- with the context up. The kernel keeps one check, as most do.

local cuda = require "cuda"

local x, y = cuda.full(256, 1, "float32"), cuda.zeros(256, "float32")
assert(x[1] == 1)

local start = cuda.clock()
cuda.kernel(function(n)
  local i = cuda.global_index()
  if i <= n then y[i] = 3 * x[i] end
end):launch(256, 256)
cuda.synchronize()
local seconds = cuda.clock() - start

assert(y[256] == 3)
print(seconds)
