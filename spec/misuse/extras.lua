-- Gives every function and method more arguments than api/ gives it parameters.

local calls = require "spec.misuse.calls"
local fixtures = require "spec.misuse.fixtures"
local manual = require "spec.manual"
local trial = require "spec.misuse.trial"

local entries = manual.named

-- With `self`. Nothing for a metamethod, a field, or a function of any number of arguments.
local function parameter_count(call)
  if call.name:find("__") or call.name:find("^%u%w+%.") then return nil end
  if call.class and not entries["cuda." .. call.class] then return nil end -- no script has one
  local entry = assert(entries[call.name], call.name)
  local last = entry.parameters[#entry.parameters]
  if last and last.name == "..." then return nil end
  return #entry.parameters + (call.class and 1 or 0)
end

-- The error of the call with `value` at `position`, if any.
local function complaint(call, position, value)
  local f <close> = fixtures.new()
  local arguments = table.pack(call.arguments(f))
  arguments[position], arguments.n = value, position
  local results, message = trial.attempt(call, arguments, "argument " .. position)
  if results and call.name == "cuda.use" then results[1]:close() end
  return message or ""
end

for _, call in ipairs(calls) do
  local count = parameter_count(call)
  for position = (count or math.huge) + 1, count and count + 2 or 0 do
    local message = complaint(call, position, false)
    if not (message:find("no value expected, got false") or message:find("inside a kernel")) then
      trial.complain(call, "takes an argument too many", message)
    end
    message = complaint(call, position, nil)
    if message:find("no value expected") then trial.complain(call, "refuses a nil", message) end
  end
end
trial.finish()
