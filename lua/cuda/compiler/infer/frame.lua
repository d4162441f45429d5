-- The state of one call while it is compiled: the values in its registers, and the edges that carry
-- them from block to block.

local SSA = require "cuda.compiler.ssa"
local merge = require "cuda.compiler.infer.merge"

---One call of a Lua function.
---@class cuda.compiler.Frame
---@field ssa cuda.compiler.SSA
---@field pass cuda.compiler.Pass
---@field closure cuda.compiler.Value
---@field code cuda.compiler.Code
---@field memory table outlives the pass: lessons by block position, callees' memories by statement
---@field caller? cuda.compiler.Frame
---@field depth integer
---@field registers table<integer, cuda.compiler.Value> those below 0 serve `for` loops
---@field lowest integer the lowest register in use
---@field names table<integer, string> of the locals in the registers
---@field bottom integer the register of the first result of a call or of `...`
---@field top integer the register after the last result of a call or of `...`
---@field extra cuda.compiler.Value[] the values of `...`
---@field waiting table<number, cuda.compiler.Arrival[]> by position, for blocks not yet compiled
---@field compiled table<number, table> by position: the block, and its registers on entry
---@field returns cuda.compiler.Arrival[]
local Frame = {}
Frame.__index = Frame

---A `return`, or an edge into a block, with the values that it brings.
---@alias cuda.compiler.Arrival { edge: cuda.compiler.Edge, values: cuda.compiler.Value[] }

---What the frames of one pass of inference share.
---@class cuda.compiler.Pass
---@field ssa cuda.compiler.SSA
---@field codes table<string, cuda.compiler.Code> by bytecode; it outlives the pass
---@field statement_count integer
---@field is_final boolean no loop has shown a guess to be wrong

---@param pass cuda.compiler.Pass
---@param closure cuda.compiler.Value
---@param code cuda.compiler.Code
---@param memory table
---@param arguments cuda.compiler.Value[]
---@param caller? cuda.compiler.Frame
---@return cuda.compiler.Frame
function Frame.new(pass, closure, code, memory, arguments, caller)
  local frame = setmetatable({
    ssa = pass.ssa, pass = pass, closure = closure, code = code, memory = memory,
    caller = caller, depth = caller and caller.depth + 1 or 1, lowest = 0, registers = {},
    waiting = {}, compiled = {}, returns = {},
    extra = { table.unpack(arguments, code.parameter_count + 1) },
  }, Frame)
  frame:write(0, code.parameter_count, arguments)
  return frame
end

---@param operand cuda.compiler.Operand
---@param may_be_optional? any
---@return cuda.compiler.Value
function Frame:operand(operand, may_be_optional)
  if type(operand) ~= "number" then
    return operand.upvalue and self.ssa.inputs:upvalue(self.closure, operand.upvalue)
      or self.ssa:constant(operand.value)
  end
  local value, name = self.registers[operand], self.names[operand]
  local is_optional = value.kind == "optional"
  if value.kind == "unusable" or is_optional and not may_be_optional then
    name = name or is_optional and value.value.name
    self.ssa:refuse("%s is %s on one path and %s on another; %sgive it one type on all of them",
      name and ("'%s'"):format(name) or "a value", value.first or "nil",
      value.second or SSA.describe(value.value), is_optional and "test it first, or " or "")
  end
  return value
end

---@param statement cuda.compiler.Statement
---@return cuda.compiler.Value ...
function Frame:operands(statement)
  local values = {}
  for index, operand in ipairs(statement) do values[index] = self:operand(operand) end
  return table.unpack(values)
end

---@param first integer
---@param count? integer by default, up to `top`
---@param may_be_optional? any
---@return cuda.compiler.Value[]
function Frame:read(first, count, may_be_optional)
  local values = {}
  for index = 1, count or self.top - first do
    values[index] = self:operand(first + index - 1, may_be_optional)
  end
  return values
end

---@param first integer
---@param count? integer by default, all of `values`
---@param values cuda.compiler.Value[]
function Frame:write(first, count, values)
  self.bottom, self.top = first, first + (count or #values)
  for register = first, self.top - 1 do
    self.registers[register] = values[register - first + 1] or SSA.NIL
  end
end

---@param position number
---@return cuda.compiler.Lessons
function Frame:lessons(position)
  self.memory[position] = self.memory[position] or {}
  return self.memory[position]
end

---@param ssa cuda.compiler.SSA
---@return cuda.compiler.Edge
local function leave_block(ssa)
  local edge = { from = ssa.block }
  ssa.block.place = ssa.place
  table.insert(ssa.block.exits, edge)
  return edge
end

---@param edge cuda.compiler.Edge
---@param block cuda.compiler.Block
local function connect(edge, block)
  edge.to, edge.index = block, #block.entries + 1
  block.entries[edge.index] = edge
end

---Adds an exit from the current block to the one at `position`. Along it, the optional `tested` may
---be known to be `known`.
---@param position number
---@param tested? cuda.compiler.Value
---@param known? cuda.compiler.Value
---@return cuda.compiler.Edge
function Frame:go_to(position, tested, known)
  local edge, target, registers = leave_block(self.ssa), self.compiled[position], {}
  for register, value in pairs(self.registers) do
    registers[register] = value == tested and known or value
  end
  if not target then
    self.waiting[position] = self.waiting[position] or {}
    table.insert(self.waiting[position], { edge = edge, values = registers })
    return edge
  end
  connect(edge, target.block)
  local lessons = self:lessons(position)
  for register = self.lowest, self.code.register_count - 1 do
    local assumed, value = target.registers[register], registers[register] or SSA.NIL
    if assumed
      and not merge.late_value(self.ssa, target.block, lessons, register, assumed, value) then
      self.pass.is_final = false
    end
  end
  return edge
end

---@param statement cuda.compiler.Statement
---@param condition cuda.compiler.Value
---@param tested? cuda.compiler.Value
---@param if_true? cuda.compiler.Value
---@param if_false? cuda.compiler.Value
---@return cuda.compiler.Edge
function Frame:branch(statement, condition, tested, if_true, if_false)
  if condition.op == "constant" then
    if condition.value then return self:go_to(statement.to, tested, if_true) end
    return self:go_to(statement.otherwise, tested, if_false)
  end
  self.ssa.block.condition = condition
  local taken = self:go_to(statement.to, tested, if_true)
  self:go_to(statement.otherwise, tested, if_false)
  return taken
end

---Starts the block where `arrivals` meet, and merges their values from `first` to `last`. A
---register that some path has not set is out of scope.
---@param ssa cuda.compiler.SSA
---@param arrivals cuda.compiler.Arrival[]
---@param lessons cuda.compiler.Lessons
---@param first integer
---@param last integer
---@param names table<integer, string>
---@return cuda.compiler.Value[]
local function meet(ssa, arrivals, lessons, first, last, names)
  local block, merged = ssa:start_block(), {}
  for _, arrival in ipairs(arrivals) do connect(arrival.edge, block) end
  if #arrivals == 1 and next(lessons) == nil then return arrivals[1].values end
  for variable = first, last do
    local values, is_set = {}, true
    for index, arrival in ipairs(arrivals) do
      values[index] = arrival.values[variable]
      is_set = is_set and values[index] ~= nil
    end
    if is_set then
      merged[variable] = merge.values(ssa, lessons, variable, values, names[variable])
    end
  end
  return merged
end

---Starts the waiting block that comes first in the code.
---@return cuda.compiler.SourceBlock? block none when all are compiled
function Frame:enter_next()
  local position = next(self.waiting)
  if not position then return nil end
  for other in pairs(self.waiting) do position = math.min(position, other) end
  local source, arrivals = self.code.blocks[position], self.waiting[position]
  self.waiting[position] = nil
  local entry = meet(self.ssa, arrivals, self:lessons(position), self.lowest,
    self.code.register_count - 1, source.names)
  self.compiled[position] = { block = self.ssa.block, registers = entry }
  self.registers, self.names = {}, setmetatable({}, { __index = source.names })
  for register, value in pairs(entry) do self.registers[register] = value end
  return source
end

---Ends the current block with a `return`.
---@param values cuda.compiler.Value[]
function Frame:leave(values)
  table.insert(self.returns, { edge = leave_block(self.ssa), values = values })
end

---Starts the block where the returns meet, if there are any.
---@return cuda.compiler.Value[] results
function Frame:join_returns()
  self.ssa.block = nil
  if #self.returns == 0 then return {} end
  local count = 0
  for _, arrival in ipairs(self.returns) do count = math.max(count, #arrival.values) end
  for _, arrival in ipairs(self.returns) do
    for index = #arrival.values + 1, count do arrival.values[index] = SSA.NIL end
  end
  return meet(self.ssa, self.returns, {}, 1, count, {})
end

return Frame
