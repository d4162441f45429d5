-- Helpers for the specs of Lua kernels.

local cuda = require "cuda"

local support = {}

support.ONE_THREAD = { grid = 1, block = 1 }

-- Runs `fn(out, ...)` in one thread, and returns the `count` elements of `out`.
function support.results(dtype, count, fn, ...)
  local out = cuda.zeros(count, dtype)
  cuda.kernel(fn):launch(support.ONE_THREAD, out, ...)
  return out:totable()
end

-- A function from source text, in a chunk named "test", where `cuda` is a global.
function support.load(source)
  return assert(load(source, "=test", "t", setmetatable({ cuda = cuda }, { __index = _G })))()
end

-- The message that `fn(...)` raises.
function support.error_of(fn, ...)
  local finished, message = pcall(fn, ...)
  assert(not finished, "no error was raised")
  return message
end

return support
