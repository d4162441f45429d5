-- What the fuzzers of the parsers in Lua share. FUZZ_SEED and FUZZ_SECONDS make a longer run.

local damage = {}

local SEED = math.tointeger(tonumber(os.getenv("FUZZ_SEED") or 1))
local SECONDS = tonumber(os.getenv("FUZZ_SECONDS") or "")

function damage.splice(text, position, length, replacement)
  return text:sub(1, position - 1) .. replacement .. text:sub(position + length)
end

local splice = damage.splice

local MUTATIONS = {
  function(text, at) return splice(text, at, 1, string.char(math.random(0, 255))) end,
  function(text, at)
    return splice(text, at, 1, string.char(text:byte(at) ~ 1 << math.random(0, 7)))
  end,
  function(text, at) return splice(text, at, math.random(8), "") end,
  function(text, at) return splice(text, at, 0, text:sub(math.random(#text)):sub(1, 16)) end,
  function(text, at) return text:sub(1, at) end,
  function(text, at, words) return splice(text, at, 1, words[math.random(#words)]) end,
}

-- The text with a change or two, some of which put in one of `words`.
function damage.mutate(text, words)
  for _ = 1, math.random(2) do
    if text ~= "" then
      text = MUTATIONS[math.random(#MUTATIONS)](text, math.random(#text), words)
    end
  end
  return text
end

-- Calls `try(label)` so many times. It returns whether its input was accepted; some must be, and
-- some must not.
function damage.run(rounds, try)
  math.randomseed(SEED)
  local start, round, accepted = os.time(), 0, 0
  while round < rounds or SECONDS and os.time() - start < SECONDS do
    round = round + 1
    if try(("seed %d, round %d"):format(SEED, round)) then accepted = accepted + 1 end
  end
  assert(accepted > 0 and accepted < round, "the damage is too slight, or too great")
  if SECONDS then
    print(("%d inputs, %d accepted, in %.0f s of processor time"):format(round, accepted,
      os.clock()))
  end
end

return damage
