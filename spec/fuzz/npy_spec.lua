-- Damages .npy headers at random. One is refused in words, or describes data that the file holds.

local cuda = require "cuda"
local damage = require "spec.fuzz.damage"

local npy = cuda._require "cuda.files.npy"

local HEADERS = {
  "{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }   \n",
  "{'descr': '>i8', 'fortran_order': True, 'shape': (2L, 0L, 5L), }\n",
  "{'descr': '|b1', 'fortran_order': False, 'shape': (), }\n",
  '{"shape": (7,), "fortran_order": False, "descr": "=u2"}',
  "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,), }\n",
}
local WORDS = {
  "9223372036854775807", "9223372036854775808", "4294967296, 4294967296, ", ("9"):rep(400), "0, ",
  ("1, "):rep(15), ("9223372036854775807, "):rep(15), "-1", "1e3", ",", "(", ")", "'", "%s", "\0",
  "'shape': (2,), ", "'descr': '<f16', ", "\t", "L",
}
local DATA = ("\0"):rep(64)

local function input_of(file)
  local function fail(format, ...) error({ reason = format:format(...) }) end
  local function read(offset, size)
    if size > #file - offset then fail("it is truncated") end
    return file:sub(offset + 1, offset + size)
  end
  return { size = #file, read = read, fail = fail }
end

local function make_file()
  local text, version = HEADERS[math.random(#HEADERS)], math.random(3)
  if math.random(8) > 1 then text = damage.mutate(text, WORDS) end
  local rest = string.pack(version == 1 and "<BBs2" or "<BBs4", version, 0, text) .. DATA
  return npy.MAGIC .. (math.random(8) == 1 and damage.mutate(rest, WORDS) or rest)
end

describe("the reader of .npy headers", function()
  it("reads or refuses a damaged one", function()
    damage.run(10000, function(label)
      local file = make_file()
      local read, header = pcall(npy.read_header, input_of(file))
      if not read then
        if type(header) ~= "table" then error(("%s: %s"):format(label, header)) end
        return false
      end
      local room = (#file - header.start) // ((header.dtype:match("%d+") or 8) // 8)
      local is_empty = false
      for _, length in ipairs(header.shape) do
        assert(math.type(length) == "integer" and length >= 0, label)
        is_empty = is_empty or length == 0
        room = room // math.max(length, 1)
      end
      assert(#header.shape <= 16 and header.start <= #file and (is_empty or room >= 1), label)
      return true
    end)
  end)
end)
