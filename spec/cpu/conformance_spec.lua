-- Each instruction, on edge values, against what a GPU computed: see tools/record-conformance.lua,
-- which also shows the values behind a digest that differs.
local cuda = require "cuda"
local suite = require "spec.cpu.conformance.suite"

local FORMATS = { -- bits of exponent and of fraction, and how many a result holds
  f16 = { 5, 10, 1 }, f16x2 = { 5, 10, 2 }, bf16 = { 8, 7, 1 }, bf16x2 = { 8, 7, 2 },
  f32 = { 8, 23, 1 }, f64 = { 11, 52, 1 },
}

-- Returns the number, and the gap between denormals.
local function decode(bits, exponent_bits, fraction_bits)
  local top = (1 << exponent_bits) - 1
  local exponent, fraction = bits >> fraction_bits & top, bits & (1 << fraction_bits) - 1
  local gap = 2.0 ^ (1 - top // 2 - fraction_bits)
  local value = exponent == top and (fraction == 0 and math.huge or 0 / 0)
    or exponent == 0 and fraction * gap
    or (1 + fraction / 2 ^ fraction_bits) * 2.0 ^ (exponent - top // 2)
  return bits >> exponent_bits + fraction_bits & 1 == 1 and -value or value, gap
end

local function is_close(case, ours, theirs)
  local exponent_bits, fraction_bits, count = table.unpack(FORMATS[case.result])
  for shift = 0, 16 * (count - 1), 16 do
    local a, gap = decode(ours >> shift, exponent_bits, fraction_bits)
    local b = decode(theirs >> shift, exponent_bits, fraction_bits)
    local limit = math.max(gap, case.bound.absolute or 0, (case.bound.relative or 0) * math.abs(b))
    if not (a == b or a ~= a and b ~= b or math.abs(a - b) <= limit and limit < math.huge) then
      return false
    end
  end
  return true
end

local function differences(case, results, inputs, recorded)
  if not case.bound then return suite.summary(case, results) ~= recorded and case.name end
  local index = 0
  for word in recorded:gmatch "%x+" do
    index = index + 1
    if not is_close(case, results[index], tonumber(word, 16)) then
      return ("%s of %x: %x, not %s"):format(case.name, inputs[1][index], results[index], word)
    end
  end
  return index ~= #results and case.name
end

describe("As on the recorded GPU,", function()
  local record, by_opcode, opcodes = {}, {}, {}
  for line in io.lines(suite.RECORD) do
    local name, summary = line:match "^(.*)\t(.*)$"
    if name then record[name] = summary end
  end
  for _, case in ipairs(suite.cases()) do
    if not by_opcode[case.opcode] then
      by_opcode[case.opcode], opcodes[#opcodes + 1] = {}, case.opcode
    end
    table.insert(by_opcode[case.opcode], case)
  end

  local device = cuda.device()
  local can_run = device.is_cpu or device:attribute("compute_capability_major") >= 9
  for _, opcode in ipairs(opcodes) do
    (can_run and it or pending)(opcode .. " gives the same values in each of its forms", function()
      local wrong = {}
      suite.run(by_opcode[opcode], function(case, results, inputs)
        wrong[#wrong + 1] = differences(case, results, inputs, record[case.name] or "") or nil
      end)
      assert.are.equal("", table.concat(wrong, "\n"))
    end)
  end
end)
