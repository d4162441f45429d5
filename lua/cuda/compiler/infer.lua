-- Runs a function's statements with nodes in its registers in place of numbers, which builds the
-- typed graph. A test whose result is known takes one branch only, and a call of another Lua
-- function is compiled in place, so the whole kernel ends up as one graph.

local Graph = require "cuda.compiler.graph"
local Inputs = require "cuda.compiler.inputs"
local arrays = require "cuda.compiler.arrays"
local build_blocks = require "cuda.compiler.blocks"
local bytecode = require "cuda.compiler.bytecode"
local library = require "cuda.compiler.library"
local loops = require "cuda.compiler.loops"
local merge = require "cuda.compiler.merge"
local native = require "cuda.native"
local operators = require "cuda.compiler.operators"
local rules = require "cuda.compiler.rules"
local types = require "cuda.compiler.types"

require "cuda.compiler.intrinsics" -- for its rules

local STATEMENT_LIMIT = 100000 -- with every call compiled in place
local CALL_DEPTH_LIMIT = 100

---One call of a Lua function.
---@class cuda.compiler.Frame
---@field graph cuda.compiler.Graph
---@field pass table what the frames of one pass share: `codes`, `statement_count` and `is_final`
---@field closure cuda.compiler.Value
---@field code cuda.compiler.Code
---@field memory table outlives the pass: lessons by block position, callees' memories by statement
---@field caller? cuda.compiler.Frame
---@field depth integer
---@field registers table<integer, cuda.compiler.Value> those below 0 serve `for` loops
---@field lowest integer the lowest register in use
---@field names table<integer, string> of the locals in the registers
---@field top integer the register after the last result of a call or of `...`
---@field extra cuda.compiler.Value[] the values of `...`
---@field waiting table<number, table[]> by position: the edges into blocks not yet compiled
---@field compiled table<number, table> by position: the block, and its registers on entry
---@field returns table[] an edge and values for each `return`
local Frame = {}
Frame.__index = Frame

local call_function

---An optional can be tested, copied, passed to a Lua function and returned, and nothing else.
---@param operand cuda.compiler.Operand
---@param may_be_optional? any
---@return cuda.compiler.Value
function Frame:operand(operand, may_be_optional)
  if type(operand) ~= "number" then
    return operand.upvalue and self.graph.inputs:upvalue(self.closure, operand.upvalue)
      or self.graph:constant(operand.value)
  end
  local value, name = self.registers[operand], self.names[operand]
  local is_optional = value.kind == "optional"
  if value.kind == "unusable" or is_optional and not may_be_optional then
    name = name or is_optional and value.value.name
    self.graph:refuse("%s is %s on one path and %s on another; %sgive it one type on all of them",
      name and ("'%s'"):format(name) or "a value", value.first or "nil",
      value.second or Graph.describe(value.value), is_optional and "test it first, or " or "")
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
  self.top = first + (count or #values)
  for register = first, self.top - 1 do
    self.registers[register] = values[register - first + 1] or Graph.NIL
  end
end

---@param position number
---@return cuda.compiler.Lessons
function Frame:lessons(position)
  self.memory[position] = self.memory[position] or {}
  return self.memory[position]
end

local function leave_block(graph)
  local edge = { from = graph.block }
  graph.block.place = graph.place
  table.insert(graph.block.exits, edge)
  return edge
end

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
  local edge, target, registers = leave_block(self.graph), self.compiled[position], {}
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
    local assumed, value = target.registers[register], registers[register] or Graph.NIL
    if assumed
      and not merge.late_value(self.graph, target.block, lessons, register, assumed, value) then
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
  self.graph.block.condition = condition
  local taken = self:go_to(statement.to, tested, if_true)
  self:go_to(statement.otherwise, tested, if_false)
  return taken
end

---Starts the block where `arrivals` meet, and merges their values from `first` to `last`. A
---register that some path has not set is out of scope.
local function meet(graph, arrivals, lessons, first, last, names)
  local block, merged = graph:start_block(), {}
  for _, arrival in ipairs(arrivals) do connect(arrival.edge, block) end
  if #arrivals == 1 and next(lessons) == nil then return arrivals[1].values end
  for variable = first, last do
    local values, is_set = {}, true
    for index, arrival in ipairs(arrivals) do
      values[index] = arrival.values[variable]
      is_set = is_set and values[index] ~= nil
    end
    if is_set then
      merged[variable] = merge.values(graph, lessons, variable, values, names[variable])
    end
  end
  return merged
end

---By kind of statement.
---@type table<string, fun(frame: cuda.compiler.Frame, statement: table): any>
local RUN = {}

function RUN.refuse(frame, statement) frame.graph:refuse("%s", statement.reason) end

function RUN.name(frame, statement)
  local value = frame.registers[statement.target]
  frame.names[statement.target] = statement.name
  if Graph.is_node(value) and value.op ~= "constant" then
    value.name = value.name or statement.name
  end
end

function RUN.move(frame, statement)
  frame.registers[statement.target] = frame:operand(statement[1], true)
end

function RUN.clear(frame, statement) frame:write(statement.target, statement.count, {}) end

---Gives the condition for an optional's being true, or equal to `other`, and what the optional is
---known to be when that holds and when it does not.
local function test_optional(graph, optional, other)
  local present, value = optional.present, optional.value
  if other and other.kind == "nil" then
    return operators.of["not"](graph, present), Graph.NIL, value
  elseif not other and value.type ~= types.bool then
    return present, value, Graph.NIL
  end
  local holds = other and operators.of["=="](graph, value, other) or value
  return graph:expression(types.bool, "$1 && $2", present, holds), value
end

function RUN.operate(frame, statement)
  local first = frame:operand(statement[1], statement.operator == "not")
  if first.kind == "optional" then
    local truth = test_optional(frame.graph, first)
    frame.registers[statement.target] = operators.of["not"](frame.graph, truth)
    return
  end
  local operator = operators.of[statement.operator]
  frame.registers[statement.target] = operator(frame.graph, frame:operands(statement))
end

function RUN.concatenate(frame, statement)
  local values = frame:read(statement.target, statement.count)
  frame.registers[statement.target] = operators.concatenate(frame.graph, values)
end

function RUN.list(frame, statement)
  local list = statement.append and { table.unpack(frame.registers[statement.target]) } or {}
  local items = frame:read(statement.target + 1, statement.count)
  list.kind = "list"
  frame.registers[statement.target] = table.move(items, 1, #items, #list + 1, list)
end

function RUN.get(frame, statement)
  frame.registers[statement.target] = arrays.get(frame.graph, frame:operands(statement))
end

function RUN.set(frame, statement) arrays.set(frame.graph, frame:operands(statement)) end

function RUN.vararg(frame, statement)
  frame:write(statement.target, statement.wanted, frame.extra)
end

function RUN.call(frame, statement)
  local graph, callee = frame.graph, frame:operand(statement.target)
  local arguments = frame:read(statement.target + 1, statement.count, callee.code)
  local results
  if callee.kind ~= "function" then
    graph:refuse("attempt to call %s", Graph.describe(callee))
  elseif callee.code then
    frame.memory[statement] = frame.memory[statement] or {}
    results = call_function(graph, frame.pass, frame.memory[statement], callee, arguments, frame)
  else
    local rule = rules.of[callee.value] or library.refuse_call(graph, callee)
    results = { rule(graph, table.unpack(arguments)) }
  end
  frame:write(statement.target, statement.wanted, results)
end

RUN["return"] = function(frame, statement)
  local values = frame:read(statement.target, statement.count, true)
  table.insert(frame.returns, { edge = leave_block(frame.graph), values = values })
end

function RUN.jump(frame, statement) frame:go_to(statement.to) end

function RUN.branch(frame, statement)
  local first = frame:operand(statement[1], true)
  if first.kind == "optional" and (statement.operator == "truth" or statement.operator == "==") then
    local condition, if_true, if_false =
      test_optional(frame.graph, first, statement[2] and frame:operand(statement[2]))
    return frame:branch(statement, condition, first, if_true, if_false)
  end
  frame:branch(statement, operators.of[statement.operator](frame.graph, frame:operands(statement)))
end

-- A numeric `for` keeps its counter, limit, step and variable in four registers in a row. Its
-- first value and its count of rounds go in two more, numbered below zero.

local function extra_registers(base) return -1 - base, -2 - base end

function RUN.for_start(frame, statement)
  local base, registers = statement.target, frame.registers
  local runs, first, limit, step, count =
    loops.start(frame.graph, table.unpack(frame:read(base, 3)))
  local first_at, count_at = extra_registers(base)
  frame:write(base, 3, { first, limit, step })
  registers[first_at], registers[count_at] = first, count or Graph.NIL
  frame.lowest = math.min(frame.lowest, count_at)
  frame:branch(statement, runs)
end

function RUN.for_round(frame, statement)
  local base, registers = statement.target, frame.registers
  local first = registers[extra_registers(base)]
  local counter = loops.counter(frame.graph, first, table.unpack(frame:read(base, 3)))
  registers[base], registers[base + 3] = counter, counter
end

function RUN.for_next(frame, statement)
  local base, registers = statement.target, frame.registers
  local counter, limit, step = table.unpack(frame:read(base, 3))
  local _, count_at = extra_registers(base)
  local continues, following, count =
    loops.advance(frame.graph, counter, limit, step, registers[count_at])
  registers[base], registers[count_at] = following, count or Graph.NIL
  frame:branch(statement, continues).limit = counter.type == types.integer and limit or nil
end

---@param position number
---@param origin table the metatable that completes its places
function Frame:run_block(position, origin)
  local graph, source, arrivals = self.graph, self.code.blocks[position], self.waiting[position]
  self.waiting[position] = nil
  local entry = meet(graph, arrivals, self:lessons(position), self.lowest,
    self.code.register_count - 1, source.names)
  self.compiled[position] = { block = graph.block, registers = entry }
  self.registers, self.names = {}, setmetatable({}, { __index = source.names })
  for register, value in pairs(entry) do self.registers[register] = value end

  self.pass.statement_count = self.pass.statement_count + #source
  if self.pass.statement_count > STATEMENT_LIMIT then
    graph:refuse("the kernel is too large, with each function compiled in at every call; use "
      .. "loops, or split it")
  end
  local place
  for _, statement in ipairs(source) do
    if not place or place.line ~= statement.line then
      place = setmetatable({ line = statement.line }, origin)
    end
    graph.place = place
    RUN[statement.kind](self, statement)
    if not graph.block then break end
  end
end

local function code_of(pass, closure)
  pass.codes[closure.code] = pass.codes[closure.code] or build_blocks(bytecode.decode(closure.code))
  return pass.codes[closure.code]
end

local function place_of(fn, caller)
  local info = debug.getinfo(fn, "S")
  local file = info.source:match("^@(.*)") or info.short_src
  return { file = file, label = info.short_src, line = info.linedefined, caller = caller,
    is_ours = info.source:find("^=%[luacuda%]") ~= nil }
end

---Compiles a call at the end of the current block, and leaves the graph where the call returns.
function call_function(graph, pass, memory, closure, arguments, caller)
  local active = caller
  while active do
    if active.closure.value == closure.value then
      graph:refuse("a kernel cannot use recursion ('%s'); write it as a loop", closure.name)
    elseif active.depth > CALL_DEPTH_LIMIT then
      graph:refuse("a kernel's calls can nest at most %d deep", CALL_DEPTH_LIMIT)
    end
    active = active.caller
  end

  local code, call_place = code_of(pass, closure), graph.place
  local frame = setmetatable({
    graph = graph, pass = pass, closure = closure, code = code, memory = memory, caller = caller,
    depth = caller and caller.depth + 1 or 1, lowest = 0, registers = {}, waiting = {},
    compiled = {}, returns = {}, extra = { table.unpack(arguments, code.parameter_count + 1) },
  }, Frame)
  local origin = { __index = place_of(closure.value, caller and call_place) }
  frame:write(0, code.parameter_count, arguments)
  frame:go_to(1)
  while next(frame.waiting) do
    local earliest = math.huge
    for position in pairs(frame.waiting) do earliest = math.min(earliest, position) end
    frame:run_block(earliest, origin)
  end

  graph.place, graph.block = caller and call_place or graph.place, nil
  if #frame.returns == 0 then return {} end
  local count = 0
  for _, arrival in ipairs(frame.returns) do count = math.max(count, #arrival.values) end
  for _, arrival in ipairs(frame.returns) do
    for index = #arrival.values + 1, count do arrival.values[index] = Graph.NIL end
  end
  return meet(graph, frame.returns, {}, 1, count, {})
end

local function root_arguments(graph, code)
  local request, values, names = graph.request, {}, code.blocks[1].names
  for index, value in ipairs(request.arguments or {}) do
    values[index] = graph.inputs:argument(index, names[index - 1] or "argument", value)
  end
  for index, name in ipairs(request.parameters or {}) do
    local node = { kind = "node", op = "parameter", type = types.named[name] }
    node.name, graph.parameters[index] = names[index - 1], node
    values[index] = request.exact and node or graph:convert(node, node.type.read_as)
  end
  return values
end

---@param results cuda.compiler.Value[]
local function finish(graph, results)
  if graph.request.arguments then
    for _, result in ipairs(results) do
      if result.kind ~= "nil" then
        graph:refuse("a kernel cannot return a value; store it in a buffer")
      end
    end
    results = {}
  elseif graph.request.result and Graph.is_node(results[1]) then
    results = { arrays.fit(graph, results[1], types.named[graph.request.result]) }
  end
  for index, result in ipairs(results) do
    if result.kind == "unusable" or result.kind == "optional" then
      graph:refuse("the function returns %s on one path and %s on another",
        result.first or Graph.describe(result.value), result.second or "nil")
    elseif not Graph.is_node(result) then
      graph:refuse("the function must return numbers or booleans, not %s", Graph.describe(result))
    end
    graph.results[index] = result.type
  end
  if graph.block then graph.block.results, graph.block.place = results, graph.place end
end

---@param fn function
---@param request cuda.compiler.Request
---@return cuda.compiler.Graph
return function(fn, request)
  if not rules.has_code(fn) then
    native.raise("only a Lua function can be compiled; call this one from inside one")
  end
  local root, codes, memory, pinned = Inputs.root(fn), {}, {}, {}
  while true do
    local graph, pass = Graph.new(request), { codes = codes, statement_count = 0, is_final = true }
    graph.inputs, graph.place = Inputs.new(graph, pinned), place_of(fn)
    graph:start_block()
    local arguments = root_arguments(graph, code_of(pass, root))
    local finished, results = pcall(call_function, graph, pass, memory, root, arguments)
    if finished and pass.is_final then
      finish(graph, results)
      return graph
    elseif results == Inputs.PINNED then
      memory = {} -- with more constants, fewer paths may be taken
    elseif not finished then
      error(results, 0)
    end
  end
end
