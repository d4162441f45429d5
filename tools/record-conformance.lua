-- Records what a GPU of compute capability 9.0 or more computes for spec/cpu/conformance_spec.lua.
-- Run it from the top of the checkout:
--   luacuda tools/record-conformance.lua          rewrites the record
--   luacuda tools/record-conformance.lua PATTERN  prints the operands and results of instructions
--                                                 that match, on any device, to compare with diff
local cuda = require "cuda"
local suite = require "spec.cpu.conformance.suite"

---@param pattern string
local function print_values(pattern)
  local cases = {}
  for _, case in ipairs(suite.cases()) do
    if case.name:find(pattern) then cases[#cases + 1] = case end
  end
  suite.run(cases, function(case, results, inputs)
    for i, result in ipairs(results) do
      io.write(case.name, "\t")
      for _, column in ipairs(inputs) do io.write(("%x "):format(column[i])) end
      io.write(("-> %x\n"):format(result))
    end
  end)
end

local function record()
  local device = cuda.device()
  assert(not device.is_cpu, "the record must come from a GPU")
  local lines = { "# Recorded by tools/record-conformance.lua on an " .. device.name }
  suite.run(suite.cases(), function(case, results)
    lines[#lines + 1] = case.name .. "\t" .. suite.summary(case, results)
  end)
  local file <close> = assert(io.open(suite.RECORD, "w"))
  assert(file:write(table.concat(lines, "\n"), "\n"))
end

if arg[1] then print_values(arg[1]) else record() end
