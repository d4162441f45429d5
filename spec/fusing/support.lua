-- What the specs of fusing's behaviour share: its modes, and ways to see what was queued.

local assert = require "luassert"
local cuda = require "cuda"
local numpy = require "spec.numpy"
local support = require "spec.support"
local tracing = require "spec.tracing"

local fusing = {}

---Buffers of so many elements count as large in a spec, and `SIZE` is that of a large one.
fusing.LARGE, fusing.SIZE = 1024, 4096

---@type fun(mode: "off"|"usual"|"wait"|"plain", large: integer?)
fusing.tune = cuda._require("cuda.native").tune_fusing

---Has each spec of the calling file start with no garbage, and wait for its fused kernels.
---@param spec table that file's _ENV
function fusing.prepare(spec)
  spec.before_each(function()
    fusing.tune("wait", fusing.LARGE)
    collectgarbage()
    cuda.synchronize()
  end)
end

---Small whole numbers, so that sums and products of a few are exact.
---@param shape? cuda.Shape
---@return cuda.Buffer
function fusing.input(shape) return numpy.sample("float32", shape or fusing.SIZE, "few") end

---The names of what `fn` queues, sorted, once for each call; and then its results.
---@param fn function
---@return string[], any ...
function fusing.work(fn)
  local results, names = table.pack(cuda.profile(fn)), {}
  for _, row in ipairs(results[1].operations) do
    for _ = 1, row.calls do names[#names + 1] = row.name end
  end
  table.sort(names)
  return names, table.unpack(results, 2, results.n)
end

---Asserts those names, and returns `fn`'s results.
---@param expected string[]
---@param fn function
---@return any ...
function fusing.queues(expected, fn)
  local results = table.pack(fusing.work(fn))
  assert.are.same(expected, results[1])
  return table.unpack(results, 2, results.n)
end

---How many kernels `fn` compiles or takes from the disk cache.
---@param fn function
---@return integer
function fusing.loads(fn)
  local profile = cuda.profile(fn)
  return profile.compiles + profile.cache_hits
end

---The most bytes that buffers hold during `fn`, beyond those that were live before it.
---@param fn function
---@return integer
function fusing.growth(fn)
  collectgarbage()
  cuda.synchronize()
  local before = cuda.device():memory_info().used
  return cuda.profile(fn).peak_memory - before
end

---The device's spans while `fn` runs, in order of time.
---@param fn function
---@return {name: string, track: string}[]
function fusing.timeline(fn)
  local folder <close> = support.temporary_folder()
  local path, spans = folder.path .. "/trace.json", {}
  local is_work = {}
  for _, row in ipairs(cuda.profile(fn, { trace = path }).operations) do
    is_work[row.name] = true
  end
  for _, span in ipairs((tracing.read(path))) do
    spans[#spans + 1] = is_work[span.name] and span or nil
  end
  return spans
end

---Computes a result inside another's kernel, which leaves it a recipe.
---@param result cuda.Buffer
---@return cuda.Buffer result
function fusing.passed_through(result)
  (result + 1):sum()
  return result
end

return fusing
