-- To Lua's integer operators a uint64 element is the integer with its bits. Where it becomes a
-- float before any of them has touched it, it is its own value, which is never negative.

local SSA = require "cuda.compiler.ssa"
local types = require "cuda.compiler.types"

local UINT64 = types.named.uint64

---@param node cuda.compiler.Node
---@return boolean
local function keeps_bits(node)
  local is_read = node.op == "convert" and node.type == types.integer and node[1].type == UINT64
  return is_read or SSA.passes_value_on(node)
end

---Whether a node holds an element on some path, and on no path a number that may be negative.
---@param node cuda.compiler.Node
---@return boolean
local function is_element(node)
  local found = false
  for source in pairs(SSA.sources({ node }, keeps_bits)) do
    if source.type.kind == "integer" and not keeps_bits(source) then
      if source.type == UINT64 and source.op ~= "convert" and source.op ~= "constant" then
        found = true
      elseif source.op ~= "constant" or source.value < 0 then
        return false
      end
    end
  end
  return found
end

---Sets `is_unsigned` on conversions.
---@param ssa cuda.compiler.SSA
return function(ssa)
  for _, block in ipairs(ssa.blocks) do
    for _, node in ipairs(block.nodes) do
      if node.op == "convert" and node.type.kind == "float" and node[1].type.kind == "integer" then
        node.is_unsigned = is_element(node[1])
      end
    end
  end
end
