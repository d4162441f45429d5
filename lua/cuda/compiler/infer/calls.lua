-- Runs a function's statements with nodes in its registers in place of numbers, which builds its
-- typed SSA form. A test whose result is known takes one branch only, and a call of another Lua
-- function is compiled in place, so the whole kernel ends up as one function.

local Frame = require "cuda.compiler.infer.frame"
local SSA = require "cuda.compiler.ssa"
local arrays = require "cuda.compiler.infer.arrays"
local build_blocks = require "cuda.compiler.read.blocks"
local bytecode = require "cuda.compiler.read.bytecode"
local library = require "cuda.compiler.infer.library"
local loops = require "cuda.compiler.infer.loops"
local native = require "cuda.native"
local operators = require "cuda.compiler.infer.operators"
local optionals = require "cuda.compiler.infer.optionals"
local rules = require "cuda.compiler.rules"
local types = require "cuda.compiler.types"

local calls = {}

local STATEMENT_LIMIT = 100000 -- with every call compiled in place
local CALL_DEPTH_LIMIT = 100

local UPDATES = { ["+"] = true, ["-"] = true, ["*"] = true, ["/"] = true }

---By kind of statement.
---@type table<string, fun(frame: cuda.compiler.Frame, statement: cuda.compiler.Statement)>
local RUN = {}

function RUN.refuse(frame, statement) frame.ssa:refuse("%s", statement.reason) end

function RUN.name(frame, statement)
  local value = frame.registers[statement.target]
  frame.names[statement.target] = statement.name
  value = value and value.float or value
  if SSA.is_node(value) and value.op ~= "constant" then
    value.name = value.name or statement.name
  end
end

function RUN.move(frame, statement)
  frame.registers[statement.target] = frame:operand(statement[1], true)
end

function RUN.clear(frame, statement) frame:write(statement.target, statement.count, {}) end

---In `s = s + x[i]`, a Lua number in `s` may be the start of a total; see totals.lua.
---@param frame cuda.compiler.Frame
---@param statement cuda.compiler.Statement
---@return table? update what is remembered of the statement, if it is such a one
local function find_update(frame, statement)
  local target = statement.target
  local is_update = statement.sets_local and UPDATES[statement.operator]
    and (statement[1] == target or statement[2] == target)
  local type = is_update and frame.registers[target].type
  if not (type and type.is_lua_number) then return nil end
  frame.memory[statement] = frame.memory[statement] or {}
  return frame.memory[statement]
end

function RUN.operate(frame, statement)
  local ssa, registers, target = frame.ssa, frame.registers, assert(statement.target)
  local first = frame:operand(statement[1], statement.operator == "not")
  if first.kind == "optional" then
    registers[target] = operators.of["not"](ssa, (optionals.test(ssa, first)))
    return
  end
  local update = find_update(frame, statement)
  if update and update.is_wide then
    registers[target] = operators.unify(ssa, types.float64, registers[target])
  end
  local result = operators.of[statement.operator](ssa, frame:operands(statement))
  if update and result.type == types.float32 then (result.float or result).update = update end
  registers[target] = result
end

function RUN.concatenate(frame, statement)
  local values = frame:read(statement.target, statement.count)
  frame.registers[statement.target] = operators.concatenate(frame.ssa, values)
end

function RUN.list(frame, statement)
  local list = statement.append and { table.unpack(frame.registers[statement.target]) } or {}
  local items = frame:read(statement.target + 1, statement.count)
  list.kind = "list"
  frame.registers[statement.target] = table.move(items, 1, #items, #list + 1, list)
end

function RUN.get(frame, statement)
  frame.registers[statement.target] = arrays.get(frame.ssa, frame:operands(statement))
end

function RUN.set(frame, statement) arrays.set(frame.ssa, frame:operands(statement)) end

function RUN.vararg(frame, statement)
  frame:write(statement.target, statement.wanted, frame.extra)
end

---A last argument that is a call counts as one, as in `cuda.float32(cuda.global_index())`.
---@param frame cuda.compiler.Frame
---@param statement cuda.compiler.Statement
---@param callee cuda.compiler.Value
---@param arguments cuda.compiler.Value[]
local function check_no_more(frame, statement, callee, arguments)
  local written = math.min(statement.count or frame.bottom - statement.target, #arguments)
  for position = (rules.parameter_counts[callee.value] or written) + 1, written do
    if arguments[position].kind ~= "nil" then
      frame.ssa:bad_argument(position, callee.name:match("[^.]*$"), "no value", arguments[position])
    end
  end
end

---@param callee cuda.compiler.Value
---@return string
local function suggestion(callee)
  local field = callee.kind == "nil" and callee.name and callee.name:match("^cuda%.([%w_]+)$")
  if math[field or ""] then return ("; write math.%s"):format(field) end
  local meant = field and native.suggest_field(field)
  return meant and ("; did you mean '%s'?"):format(meant) or ""
end

function RUN.call(frame, statement)
  local ssa, callee = frame.ssa, frame:operand(statement.target)
  local reporter = library.reporter(callee)
  local has_code = not reporter and callee.code
  local arguments = frame:read(statement.target + 1, statement.count, has_code)
  local results
  if not reporter and callee.kind ~= "function" then
    ssa:refuse("attempt to call %s%s", SSA.describe(callee), suggestion(callee))
  elseif has_code then
    frame.memory[statement] = frame.memory[statement] or {}
    results = calls.compile(frame.pass, frame.memory[statement], callee, arguments, frame)
  else
    local rule = reporter or rules.of[callee.value] or library.refuse_call(ssa, callee)
    check_no_more(frame, statement, callee, arguments)
    results = { rule(ssa, table.unpack(arguments)) }
  end
  frame:write(statement.target, statement.wanted, results)
end

RUN["return"] = function(frame, statement)
  frame:leave(frame:read(statement.target, statement.count, true))
end

function RUN.jump(frame, statement) frame:go_to(statement.to) end

function RUN.branch(frame, statement)
  local first = frame:operand(statement[1], true)
  if first.kind == "optional" and (statement.operator == "truth" or statement.operator == "==") then
    local condition, if_true, if_false =
      optionals.test(frame.ssa, first, statement[2] and frame:operand(statement[2]))
    frame:branch(statement, condition, first, if_true, if_false)
    return
  end
  frame:branch(statement, operators.of[statement.operator](frame.ssa, frame:operands(statement)))
end

---A numeric `for` keeps its counter, limit, step and variable in four registers in a row. Its
---first value and its count of rounds go in two more, numbered below zero.
---@param statement cuda.compiler.Statement
---@return integer base, integer first_at, integer count_at
local function loop_registers(statement)
  local base = assert(statement.target)
  return base, -1 - base, -2 - base
end

function RUN.for_start(frame, statement)
  local registers, base, first_at, count_at = frame.registers, loop_registers(statement)
  local runs, first, limit, step, count =
    loops.start(frame.ssa, table.unpack(frame:read(base, 3)))
  frame:write(base, 3, { first, limit, step })
  registers[first_at], registers[count_at] = first, count or SSA.NIL
  frame.lowest = math.min(frame.lowest, count_at)
  frame:branch(statement, runs)
end

function RUN.for_round(frame, statement)
  local registers, base, first_at = frame.registers, loop_registers(statement)
  local counter = loops.counter(frame.ssa, registers[first_at], table.unpack(frame:read(base, 3)))
  registers[base], registers[base + 3] = counter, counter
end

function RUN.for_next(frame, statement)
  local registers, base, _, count_at = frame.registers, loop_registers(statement)
  local counter, limit, step = table.unpack(frame:read(base, 3))
  local continues, following, count =
    loops.advance(frame.ssa, counter, limit, step, registers[count_at])
  registers[base], registers[count_at] = following, count or SSA.NIL
  frame:branch(statement, continues).limit = counter.type == types.integer and limit or nil
end

---@param frame cuda.compiler.Frame
---@param source cuda.compiler.SourceBlock
---@param origin table the metatable that completes its places
local function run_block(frame, source, origin)
  local ssa, pass = frame.ssa, frame.pass
  pass.statement_count = pass.statement_count + #source
  if pass.statement_count > STATEMENT_LIMIT then
    ssa:refuse("the kernel is too large, with each function compiled in at every call; use "
      .. "loops, or split it")
  end
  local place
  for _, statement in ipairs(source) do
    if not place or place.line ~= statement.line then
      place = setmetatable({ line = statement.line }, origin)
    end
    ssa.place = place
    RUN[statement.kind](frame, statement)
    if not ssa.block then break end
  end
end

---@param pass cuda.compiler.Pass
---@param closure cuda.compiler.Value
---@return cuda.compiler.Code
function calls.code_of(pass, closure)
  pass.codes[closure.code] = pass.codes[closure.code] or build_blocks(bytecode.decode(closure.code))
  return pass.codes[closure.code]
end

---Compiles a call at the end of the current block, and goes on where the call returns.
---@param pass cuda.compiler.Pass
---@param memory table
---@param closure cuda.compiler.Value
---@param arguments cuda.compiler.Value[]
---@param caller? cuda.compiler.Frame
---@return cuda.compiler.Value[] results
function calls.compile(pass, memory, closure, arguments, caller)
  local ssa, active = pass.ssa, caller
  while active do
    if active.closure.value == closure.value then
      ssa:refuse("a kernel cannot use recursion ('%s'); write it as a loop", closure.name)
    elseif active.depth > CALL_DEPTH_LIMIT then
      ssa:refuse("a kernel's calls can nest at most %d deep", CALL_DEPTH_LIMIT)
    end
    active = active.caller
  end

  local frame = Frame.new(pass, closure, calls.code_of(pass, closure), memory, arguments, caller)
  local call_place = caller and ssa.place
  local origin = { __index = SSA.place_of(closure.value, call_place) }
  frame:go_to(1)
  for source in frame.enter_next, frame do run_block(frame, source, origin) end
  ssa.place = call_place or ssa.place
  return frame:join_returns()
end

return calls
