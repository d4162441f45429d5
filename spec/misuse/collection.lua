-- Makes every call, and runs the model's programs, with a full collection at each call into the
-- library, its own included. Only the stack holds the arguments, and then only the results remain.

local calls = require "spec.misuse.calls"
local cuda = require "cuda"
local fixtures = require "spec.misuse.fixtures"
local trial = require "spec.misuse.trial"

local native = cuda._require "cuda.native"

local is_library = {}
for _, call in ipairs(calls) do is_library[call.fn] = true end
for _, member in pairs(native) do is_library[member] = true end

local function collect_at_calls()
  debug.sethook(function()
    if is_library[debug.getinfo(2, "f").func] then collectgarbage() end
  end, "c")
end

local function outcome(call, prepare)
  local arguments = table.pack(call.arguments(fixtures.new()))
  local results, message = trial.attempt(call, arguments, "collecting", prepare)
  if not results then return message end
  if call.name == "cuda.use" then results[1]:close() end
  for index = 1, arguments.n do arguments[index] = nil end
  if prepare then collectgarbage() end
  return trial.outline(call, results)
end

for _, call in ipairs(calls) do
  local expected, got = outcome(call), outcome(call, collect_at_calls)
  if got ~= expected then trial.complain(call, "gives another result", got) end
  local has_raised = expected:find("%.lua:%d+: ") and not expected:find("inside a kernel")
  if has_raised and not call.may_raise then
    trial.complain(call, "has no right call in calls.lua", expected)
  end
end

collect_at_calls()
require "spec.core.model"(1, 1, 150)
debug.sethook()
trial.finish()
