-- A number or boolean that is nil on some paths is an "optional": whether it is `present`, and its
-- `value`. It can be tested, copied, passed to a Lua function and returned, and nothing else.

local SSA = require "cuda.compiler.ssa"
local operators = require "cuda.compiler.infer.operators"
local types = require "cuda.compiler.types"

local optionals = {}

local FILLERS = { boolean = false, integer = 0, float = 0.0 }

---@param value cuda.compiler.Value
---@return cuda.compiler.Value?
local function payload(value)
  return value.kind == "optional" and value.value or SSA.is_scalar(value) and value or nil
end

---The layout is the kind of type that stands in for nil.
---@type cuda.compiler.Compound
optionals.compound = {
  kind = "optional",

  layout = function(values)
    local sample, may_be_nil = nil, false
    for _, value in ipairs(values) do
      if value.kind ~= "nil" and not payload(value) then return nil end
      local held = payload(value)
      if held and (not sample or held.type.kind == "float") then sample = held end
      may_be_nil = may_be_nil or held ~= value
    end
    return may_be_nil and sample and sample.type.kind or nil
  end,

  split = function(ssa, value, layout)
    if value.kind == "optional" then return { value.value, value.present } end
    local held = payload(value)
    return { held or ssa:constant(FILLERS[layout]), ssa:constant(held ~= nil) }
  end,

  join = function(parts) return { kind = "optional", value = parts[1], present = parts[2] } end,

  describe = function(optional) return SSA.describe(optional.value) end,
}

---Gives the condition for an optional's being true, or equal to `other`, and what the optional is
---known to be when that holds and when it does not.
---@param ssa cuda.compiler.SSA
---@param optional cuda.compiler.Value
---@param other? cuda.compiler.Value
---@return cuda.compiler.Value condition
---@return cuda.compiler.Value if_true
---@return cuda.compiler.Value? if_false
function optionals.test(ssa, optional, other)
  local present, value = optional.present, optional.value
  if other and other.kind == "nil" then
    return operators.of["not"](ssa, present), SSA.NIL, value
  elseif not other and value.type ~= types.bool then
    return present, value, SSA.NIL
  end
  local holds = other and operators.of["=="](ssa, value, other) or value
  return ssa:both(present, holds), value
end

return optionals
