-- What the rows use to take a sample.

local cuda = require "cuda"

local WARM_UP_SECONDS, WARM_UP_SAMPLES = 0.5, 4

local measure = {}

---Wall seconds for each of the `count` operations that `fn` does, their device work included.
---@param count integer
---@param fn fun(count: integer)
---@return number
function measure.wall(count, fn)
  cuda.synchronize()
  local start = cuda.clock()
  fn(count)
  cuda.synchronize()
  return (cuda.clock() - start) / count
end

---Device seconds for each of `count` calls, queued back to back behind one that is not timed.
---@param count integer
---@param fn function
---@return number
function measure.device(count, fn)
  local start <close> = cuda.event()
  local stop <close> = cuda.event()
  fn()
  start:record()
  for _ = 1, count do
    fn()
  end
  return stop:record():elapsed_ms(start) / 1000 / count
end

---Queues a result's work, so that it shares no kernel with the next. Taking its address does that,
---and asks nothing of the device.
---@param result cuda.Buffer
---@return integer
function measure.queue(result) return result.ptr end

---Runs a sampler until the kernels that are compiled in the background have had time to arrive.
---The first sample is not counted, since it waits for the plain ones.
---@param sample fun(): number
---@return fun(): number sample
function measure.warmed_up(sample)
  sample()
  local count, deadline = 0, cuda.clock() + WARM_UP_SECONDS
  while count < WARM_UP_SAMPLES or cuda.clock() < deadline do
    sample()
    count = count + 1
  end
  return sample
end

---@param text string
---@return string
function measure.quote(text)
  return "'" .. text:gsub("'", "'\\''") .. "'"
end

---Wall seconds of a whole command, which must succeed.
---@param ... string its words
---@return number
function measure.process(...)
  local words = { "exec" }
  for i, word in ipairs { ... } do
    words[i + 1] = measure.quote(word)
  end
  local start = cuda.clock()
  assert(os.execute(table.concat(words, " ")))
  return cuda.clock() - start
end

measure.command = os.getenv("LUACUDA") or arg[-1]
measure.folder = arg[0]:match("^(.*)/") or "."

---The path of a C program built from this folder.
---@param name string
---@return string
function measure.program(name)
  local build = os.getenv("LUACUDA_BUILD") or measure.command:match("^(.*)/")
  return build .. "/scripts/bench/" .. name
end

return measure
