-- Finds which buffers a function writes, whether it can fail, and which of its loops must watch
-- for a failure: those that might otherwise wait for ever on a thread that has stopped.

local Facts = require "cuda.compiler.analyze.facts"
local SSA = require "cuda.compiler.ssa"
local intervals = require "cuda.compiler.analyze.intervals"

---The buffers and arrays that a pointer may point into.
---@param pointer cuda.compiler.Node
---@param found cuda.compiler.Node[]
---@param seen table<cuda.compiler.Node, true>
---@return cuda.compiler.Node[]
local function origins(pointer, found, seen)
  if pointer.op ~= "phi" then
    table.insert(found, pointer)
  elseif not seen[pointer] then
    seen[pointer] = true
    for _, choice in ipairs(pointer) do origins(choice, found, seen) end
  end
  return found
end

---@param ssa cuda.compiler.SSA
---@param node cuda.compiler.Node
local function note_write(ssa, node)
  for _, origin in ipairs(origins(node[1], {}, {})) do
    origin.is_written = true
    if origin.input then origin.input.written = true end
    if node.is_atomic and origin.qualifier == "" then
      ssa.place = node.place
      ssa:refuse("a local array belongs to one thread and takes no atomics; assign to it")
    end
  end
end

---@param node cuda.compiler.Node
local function note_read(node)
  for _, origin in ipairs(origins(node[1], {}, {})) do
    if origin.input then origin.input.read = true end
  end
end

---Whether another thread, or its absence, can change a node's value.
---@param node cuda.compiler.Node
---@param seen table<cuda.compiler.Node, true>
---@return boolean
local function depends_on_others(node, seen)
  local pending = { node }
  while #pending > 0 do
    node = table.remove(pending)
    if node.from_other_threads then return true end
    if node.op == "load" then
      for _, origin in ipairs(origins(node[1], {}, {})) do
        if origin.is_written then return true end
      end
    end
    for _, operand in ipairs(node) do
      if not seen[operand] then seen[operand], pending[#pending + 1] = true, operand end
    end
  end
  return false
end

---A `for` with a fixed limit of 32 bits comes to an end whatever other threads do.
---@param edge cuda.compiler.Edge
---@return boolean
local function ends_by_itself(edge)
  local limit = edge.limit
  if not limit then return false end
  return intervals.inside(Facts.own_range(limit), intervals.INT32)
    and not depends_on_others(edge.from.condition or limit, {})
end

---Sets `ssa.can_fail`, each input's `read` and `written`, and `polls` on edges.
---@param ssa cuda.compiler.SSA
return function(ssa)
  ssa.can_fail = false
  for _, block in ipairs(ssa.blocks) do
    for _, node in ipairs(block.nodes) do
      if node.writes then note_write(ssa, node) end
      if node.op == "load" or node.is_atomic then note_read(node) end
      if node.op == "check" and not node.is_proven then ssa.can_fail = true end
    end
  end
  if not ssa.can_fail or not ssa.request.arguments then return end

  local may_wait, seen = false, {}
  for _, block in ipairs(ssa.blocks) do
    may_wait = may_wait or block.condition ~= nil and depends_on_others(block.condition, seen)
  end
  if not may_wait then return end
  for _, block in ipairs(ssa.blocks) do
    for _, edge in ipairs(block.exits) do
      edge.polls = SSA.goes_back(edge) and not ends_by_itself(edge)
      ssa.polls = ssa.polls or edge.polls
    end
  end
end
