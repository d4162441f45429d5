-- Damages real bytecode at random. The decoder must read it or refuse it, and never fail itself.
-- FUZZ_SEED and FUZZ_ROUNDS make a longer run.

local cuda = require "cuda"
local programs = require "spec.compiler.programs"

local build_blocks = cuda._require "cuda.compiler.blocks"
local bytecode = cuda._require "cuda.compiler.bytecode"

local SEED = math.tointeger(tonumber(os.getenv("FUZZ_SEED") or 1))
local ROUNDS = tonumber(os.getenv("FUZZ_ROUNDS") or 1500)

local function decode(text) return build_blocks(bytecode.decode(text)) end

local function splice(text, position, length, replacement)
  return text:sub(1, position - 1) .. replacement .. text:sub(position + length)
end

local MUTATIONS = {
  function(text, at) return splice(text, at, 1, string.char(math.random(0, 255))) end,
  function(text, at)
    return splice(text, at, 1, string.char(text:byte(at) ~ 1 << math.random(0, 7)))
  end,
  function(text, at) return splice(text, at, math.random(8), "") end,
  function(text, at) return splice(text, at, 0, text:sub(math.random(#text)):sub(1, 16)) end,
  function(text, at) return splice(text, at, 1, ("\127"):rep(math.random(9)) .. "\255") end,
  function(text, at) return text:sub(1, at) end,
}

describe("the bytecode decoder", function()
  local samples = {}
  for seed = 1, 8 do
    local chunk = assert(load(programs.HELPERS .. "return " .. programs.generate(seed), "=sample"))
    samples[seed] = string.dump(seed % 4 == 0 and chunk or chunk(), seed % 3 == 0)
  end

  it("reads what Lua writes, with the lines that Lua gives", function()
    local source = "local a, b = ...\n" .. ("a = a + b\n"):rep(200) .. ("\n"):rep(300) .. "return a"
    local fn, lines = assert(load(source)), {}
    for position, instruction in ipairs(bytecode.decode(string.dump(fn)).instructions) do
      if position > 1 then lines[instruction.line] = true end
    end
    assert.are.same(debug.getinfo(fn, "L").activelines, lines)
    for _, sample in ipairs(samples) do assert.is_table(decode(sample).blocks[1]) end
  end)

  it("refuses another version of Lua", function()
    assert.error_matches(function() decode(splice(samples[1], 5, 1, "\x55")) end,
      "bytecode is not that of Lua 5.4")
  end)

  it("reads or refuses damaged bytecode", function()
    math.randomseed(SEED)
    local refused = 0
    for round = 1, ROUNDS do
      local text = samples[math.random(#samples)]
      for _ = 1, math.random(2) do
        text = MUTATIONS[math.random(#MUTATIONS)](text, math.random(#text))
      end
      local read, message = pcall(decode, text)
      if not read then
        refused = refused + 1
        assert.matches("^the function's bytecode is not that of Lua 5.4", message, nil, nil,
          ("seed %d, round %d"):format(SEED, round))
      end
    end
    assert.is_true(refused > 0 and refused < ROUNDS)
  end)
end)
