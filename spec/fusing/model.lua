-- Runs seeded random programs fused and unfused, and demands the same bits and the same errors.
--
--   luacuda spec/fusing/model.lua FIRST COUNT [MODE]
--
-- MODE is "usual", "wait" or "plain" for every program. Or it is the share of programs that wait
-- for their fused kernels, 0.1 by default, and each seed chooses and changes its modes. To find a
-- crash, MODEL_TRACE=1 prints each program before it runs.

local programs = require "spec.fusing.programs"
local world = require "spec.fusing.world"

local model = {}

---@param statement fusing.Statement
---@param indent string
---@return string
local function source_of(statement, indent)
  if type(statement) == "string" then return indent .. statement end
  local lines = { indent .. statement.open }
  for i, inner in ipairs(statement) do lines[i + 1] = source_of(inner, indent .. "  ") end
  return table.concat(lines, "\n") .. "\n" .. indent .. statement.close
end

---An error ends its statement, and is noted like a value.
---@param program fusing.Program
---@param mode string
---@return fusing.Note[][] by statement
---@return table<integer, true> the statements that raised
local function observe(program, mode)
  local notes, raised = {}, {}
  local globals =
    world.enter(mode, program.large, function(note) table.insert(notes[#notes], note) end)
  for index, statement in ipairs(program.statements) do
    notes[index] = {}
    local chunk = assert(load(source_of(statement, ""), "=statement", "t", globals))
    local is_well, message = pcall(chunk)
    if not is_well then
      raised[index] = true
      globals.note(message)
    end
  end
  world.leave()
  return notes, raised
end

---@param got? fusing.Note
---@param expected? fusing.Note
---@return string?
local function contrast(got, expected)
  if not got or not expected or got.text ~= expected.text then
    return ("gives <%s>, not <%s>"):format(got and got.text, expected and expected.text)
  end
  if got.bytes == expected.bytes then return nil end
  local position = 1
  while world.bits(got, position, position) == world.bits(expected, position, position) do
    position = position + 1
  end
  return ("gives %s whose element %d has the bits %s, not %s"):format(got.text, position,
    world.bits(got, position, position), world.bits(expected, position, position))
end

---@param program fusing.Program
---@return string? difference the first one
---@return table<integer, true>? raised the statements that did so in either run
local function compare(program)
  local expected, raised = observe(program, "off")
  local got, also_raised = observe(program, program.mode)
  for index in pairs(also_raised) do raised[index] = true end
  for index, statement in ipairs(program.statements) do
    for i = 1, math.max(#got[index], #expected[index]) do
      local difference = contrast(got[index][i], expected[index][i])
      if difference then
        return ("`%s` %s"):format(statement.open or statement, difference), raised
      end
    end
  end
end

---Drops each statement of a list, and of the blocks in it, without which `still_differs` holds.
---@param list fusing.Statement[]
---@param still_differs fun(): boolean
---@return boolean has_shrunk
local function shrink(list, still_differs)
  local has_shrunk = false
  for index = #list, 1, -1 do
    local statement = table.remove(list, index)
    if still_differs() then
      has_shrunk = true
    else
      table.insert(list, index, statement)
      has_shrunk = type(statement) == "table" and shrink(statement, still_differs) or has_shrunk
    end
  end
  return has_shrunk
end

---A script that prints what the program notes. With the argument "off" it runs unfused.
---@param program fusing.Program
---@param raised table<integer, true>
---@return string
local function script_of(program, raised)
  local lines = {
    ('local _ENV = require("spec.fusing.world").enter(arg[1] or %q, %d)'):format(program.mode,
      program.large),
  }
  for index, statement in ipairs(program.statements) do
    lines[index + 1] = source_of(raised[index]
      and { open = "attempt(function()", close = "end)", statement } or statement, "")
  end
  return table.concat(lines, "\n")
end

---@param seed integer
---@param how string|number as MODE
---@return string? mismatch the shrunk program, under a comment on how it differs
function model.check(seed, how)
  local program = programs.generate(seed, how)
  if os.getenv("MODEL_TRACE") then
    io.stdout:write(("-- seed %d\n%s\n"):format(seed, script_of(program, {}))):flush()
  end
  local difference, raised = compare(program)
  if not difference then return nil end
  local function still_differs()
    local found, now_raised = compare(program)
    if found then difference, raised = found, now_raised end
    return found ~= nil
  end
  repeat until not shrink(program.statements, still_differs)
  return ("-- seed %d: %s\n%s"):format(seed, difference:gsub("\n", " "), script_of(program, raised))
end

---Raises at the first mismatch.
---@param first integer
---@param count integer
---@param how string|number
function model.run(first, count, how)
  for seed = first, first + count - 1 do
    local mismatch = model.check(seed, how)
    if mismatch then error("fusing changed a result:\n" .. mismatch, 0) end
  end
end

if ... == "spec.fusing.model" then return model end

local first, count = math.tointeger(tonumber(arg[1] or "")), math.tointeger(tonumber(arg[2] or ""))
assert(first and count, "usage: luacuda spec/fusing/model.lua FIRST COUNT [MODE]")
local how, last, failures = tonumber(arg[3] or "0.1") or arg[3], first + count - 1, 0
for seed = first, last do
  local has_run, mismatch = xpcall(model.check, debug.traceback, seed, how)
  if mismatch then
    failures = failures + 1
    print((has_run and "" or ("-- seed %d could not run: "):format(seed)) .. mismatch .. "\n")
  end
  if seed % 100 == 0 or seed == last then
    print(("-- seeds %d to %d: %d mismatches"):format(first, seed, failures))
  end
  io.stdout:flush()
end
os.exit(failures == 0, true)
