-- Adds checks where a finite Lua number could become infinite in the narrower float that it meets.
-- Constants and inputs that float32 cannot hold have a type of their own, which meets it in double
-- precision, so this is for stores and for numbers that are computed on the device.

local Facts = require "cuda.compiler.analyze.facts"
local SSA = require "cuda.compiler.ssa"
local types = require "cuda.compiler.types"

---Whether a node can hold a finite Lua number that is infinite as `target`.
---@param node cuda.compiler.Node
---@param target cuda.compiler.Type
---@param seen table<cuda.compiler.Node, true>
---@return boolean
local function may_overflow(node, target, seen)
  local type, limit = assert(node.type), target.overflows_at
  if seen[node] or type == types.bool then return false end
  seen[node] = true
  if node.op == "constant" then
    return limit <= math.abs(node.value + 0.0) and math.abs(node.value) < math.huge
  elseif type == types.integer then
    local range = Facts.own_range(node)
    return range[1] <= -limit or limit <= range[2]
  elseif not SSA.passes_value_on(node) and not (node.op == "convert" and type.is_lua_number) then
    local fits_float32 = (node.op == "input" or node.op == "parameter") and type == types.number
    return type.is_lua_number and not (fits_float32 and target == types.float32) or false
  end
  for _, operand in ipairs(node) do
    if may_overflow(operand, target, seen) then return true end
  end
  return false
end

---@param ssa cuda.compiler.SSA
---@param number cuda.compiler.Node
---@param converted cuda.compiler.Node what it becomes
---@param edge? cuda.compiler.Edge the conversion happens only if this is taken
local function check_fits(ssa, number, converted, edge)
  local target = assert(converted.type)
  local narrows = target.overflows_at and number.type ~= target and target.size <= number.type.size
  if not narrows or not may_overflow(number, target, {}) then return end
  if converted.is_unsigned then
    number = ssa:add("convert", types.float64, number)
    number.is_unsigned = true
  end
  local code = ("!lua::overflows<%s>($1)"):format(target.c_name)
  local condition = edge and edge.from.condition
  if edge and condition then
    code = (edge == edge.from.exits[1] and "!$2 || " or "$2 || ") .. code
  end
  ssa:check(ssa:expression(types.bool, code, number, condition), "value ", number,
    " does not fit in " .. target.name)
end

---@param ssa cuda.compiler.SSA with no unused nodes
return function(ssa)
  ssa:revise(function(node)
    if node.is_implied then check_fits(ssa, node[1], node) end
  end, function(block)
    for _, edge in ipairs(block.exits) do
      for _, phi in ipairs(edge.to.phis) do check_fits(ssa, phi[edge.index], phi, edge) end
    end
  end)
end
