local cuda = require "cuda"
local fusing = require "spec.fusing.support"

fusing.prepare(_ENV)

-- Quiet and signalling, of both signs.
local NANS = { 0xffc12345, 0x7f812345, 0x7fc00000, 0xff800001 }

local function nans() return cuda.array(NANS, "uint32"):view("float32"):tile(fusing.SIZE // 4) end

describe("a NaN", function()
  it("changes only its sign under - and abs, as IEEE 754 has it", function()
    local negated, absolute = (-nans()):view("uint32"), nans():abs():view("uint32")
    for i, bits in ipairs(NANS) do
      assert.are.same({ bits ~ 0x80000000, bits & 0x7fffffff }, { negated[i], absolute[i] })
    end
  end)

  for name, chain in pairs {
    ["two negations"] = function(x) return -(-x) end,
    ["two in float64"] = function(x) return -(-x:astype("float64")) end,
    ["the negation of a bfloat16"] = function(x) return -x:astype("bfloat16"):astype("float32") end,
    ["the abs of a negation"] = function(x) return (-x):abs() end,
    ["a widening and a narrowing"] = function(x) return x:astype("float64"):astype("float32") end,
  } do
    it("has the bits that it has unfused after " .. name, function()
      local x = nans()
      local fused = chain(x):bytes()
      fusing.tune("off")
      assert.is_true(fused == chain(x):bytes())
    end)
  end
end)
