-- Restates Lua's 83 opcodes as a dozen kinds of statement.

local bytecode = require "cuda.compiler.read.bytecode"

---A register's number, `{value = constant}` or `{upvalue = index}`.
---@alias cuda.compiler.Operand integer|{value: any}|{upvalue: integer}

---@class cuda.compiler.Statement
---@field kind string
---@field line? integer its instruction's, filled in last
---@field target? integer the register that it sets, or the first of those that it works on
---@field to? number the position of the block that it goes to
---@field otherwise? number where it goes when its condition is false
---@field operator? string a key of operators.of
---@field count? integer of the registers that it reads; none means up to the last result of a call
---@field wanted? integer results to keep; none means all
---@field sets_local? boolean its target is a local, and no temporary
---@field append? boolean a "list" grows
---@field name? string of a variable
---@field reason? string for refusing it
---@field [integer] cuda.compiler.Operand

---The function, and the instruction in it that is being restated.
---@class cuda.compiler.Context
---@field instructions cuda.compiler.Instruction[]
---@field constants table<integer, {value: any}>
---@field position integer
---@field inserted table<number, cuda.compiler.Statement[]> the instruction's, by position

local SIGNED_8, SIGNED_17, SIGNED_25 = 127, 65535, 16777215 -- signed operands are stored plus these

---By opcode: returns an instruction's statements, if it has any.
---@type table<string, fun(i: cuda.compiler.Instruction, context: cuda.compiler.Context): ...>
local RESTATE = {}

---@param target integer
---@param operand cuda.compiler.Operand
---@return cuda.compiler.Statement
local function move(target, operand) return { kind = "move", target = target, operand } end

---@param context cuda.compiler.Context
---@param index integer
---@return cuda.compiler.Operand
local function constant(context, index)
  return context.constants[index] or bytecode.refuse("a constant is missing")
end

---@param i cuda.compiler.Instruction
---@param context cuda.compiler.Context
---@return cuda.compiler.Operand
local function register_or_constant(i, context) return i.k and constant(context, i.c) or i.c end

---@param context cuda.compiler.Context
---@return cuda.compiler.Instruction
local function following(context)
  return context.instructions[context.position + 1] or bytecode.refuse("its code ends early")
end

---A count of values is stored plus one; 0 stands for all that a call or `...` has just given.
---@param operand integer
---@return integer?
local function count(operand) return operand > 0 and operand - 1 or nil end

function RESTATE.MOVE(i) return move(i.a, i.b) end
function RESTATE.LOADI(i) return move(i.a, { value = i.bx - SIGNED_17 }) end
function RESTATE.LOADF(i) return move(i.a, { value = i.bx - SIGNED_17 + 0.0 }) end
function RESTATE.LOADK(i, context) return move(i.a, constant(context, i.bx)) end
function RESTATE.LOADKX(i, context) return move(i.a, constant(context, following(context).ax)) end
function RESTATE.LOADFALSE(i) return move(i.a, { value = false }) end
function RESTATE.LOADTRUE(i) return move(i.a, { value = true }) end
function RESTATE.LOADNIL(i) return { kind = "clear", target = i.a, count = i.b + 1 } end
function RESTATE.GETUPVAL(i) return move(i.a, { upvalue = i.b + 1 }) end

function RESTATE.LFALSESKIP(i, context)
  return move(i.a, { value = false }), { kind = "jump", to = context.position + 2 }
end

---@param i cuda.compiler.Instruction
---@param object cuda.compiler.Operand
---@param key cuda.compiler.Operand
---@return cuda.compiler.Statement
local function get(i, object, key) return { kind = "get", target = i.a, object, key } end

function RESTATE.GETTABUP(i, context)
  return get(i, { upvalue = i.b + 1 }, constant(context, i.c))
end
function RESTATE.GETTABLE(i) return get(i, i.b, i.c) end
function RESTATE.GETI(i) return get(i, i.b, { value = i.c }) end
function RESTATE.GETFIELD(i, context) return get(i, i.b, constant(context, i.c)) end

function RESTATE.SELF(i, context)
  local key = register_or_constant(i, context)
  return move(i.a + 1, i.b), get(i, i.a + 1, key)
end

---@param i cuda.compiler.Instruction
---@param context cuda.compiler.Context
---@param object cuda.compiler.Operand
---@param key cuda.compiler.Operand
---@return cuda.compiler.Statement
local function set(i, context, object, key)
  return { kind = "set", object, key, register_or_constant(i, context) }
end

function RESTATE.SETTABLE(i, context) return set(i, context, i.a, i.b) end
function RESTATE.SETI(i, context) return set(i, context, i.a, { value = i.b }) end
function RESTATE.SETFIELD(i, context) return set(i, context, i.a, constant(context, i.b)) end
function RESTATE.NEWTABLE(i) return { kind = "list", target = i.a, count = 0 } end

function RESTATE.SETLIST(i)
  return { kind = "list", target = i.a, count = i.b > 0 and i.b or nil, append = true }
end

---@param i cuda.compiler.Instruction
---@param operator string
---@param ... cuda.compiler.Operand
---@return cuda.compiler.Statement
local function operate(i, operator, ...)
  return { kind = "operate", operator = operator, target = i.a, ... }
end

for opcode, operator in pairs {
  ADD = "+", SUB = "-", MUL = "*", MOD = "%", POW = "^", DIV = "/", IDIV = "//",
  BAND = "&", BOR = "|", BXOR = "~", SHL = "<<", SHR = ">>",
} do
  RESTATE[opcode] = function(i) return operate(i, operator, i.b, i.c) end
  RESTATE[opcode .. "K"] = function(i, context)
    return operate(i, operator, i.b, constant(context, i.c))
  end
end

for opcode, operator in pairs { UNM = "negate", BNOT = "invert", NOT = "not", LEN = "#" } do
  RESTATE[opcode] = function(i) return operate(i, operator, i.b) end
end

function RESTATE.ADDI(i) return operate(i, "+", i.b, { value = i.c - SIGNED_8 }) end
function RESTATE.SHRI(i) return operate(i, ">>", i.b, { value = i.c - SIGNED_8 }) end
function RESTATE.SHLI(i) return operate(i, "<<", { value = i.c - SIGNED_8 }, i.b) end
function RESTATE.CONCAT(i) return { kind = "concatenate", target = i.a, count = i.b } end

---@param jump cuda.compiler.Instruction
---@param position integer
---@return integer
local function destination(jump, position) return position + 1 + jump.ax - SIGNED_25 end

function RESTATE.JMP(i, context) return { kind = "jump", to = destination(i, context.position) } end

---A test is followed by a jump, which it takes when its result equals `k`.
---@param i cuda.compiler.Instruction
---@param context cuda.compiler.Context
---@param operator string
---@param ... cuda.compiler.Operand
---@return cuda.compiler.Statement
local function branch(i, context, operator, ...)
  local taken, skipped = destination(following(context), context.position + 1), context.position + 2
  if not i.k then taken, skipped = skipped, taken end
  return { kind = "branch", operator = operator, to = taken, otherwise = skipped, ... }
end

---@param i cuda.compiler.Instruction
---@return cuda.compiler.Operand
local function immediate(i) return { value = i.b - SIGNED_8 } end

function RESTATE.EQ(i, context) return branch(i, context, "==", i.a, i.b) end
function RESTATE.LT(i, context) return branch(i, context, "<", i.a, i.b) end
function RESTATE.LE(i, context) return branch(i, context, "<=", i.a, i.b) end
function RESTATE.EQK(i, context) return branch(i, context, "==", i.a, constant(context, i.b)) end
function RESTATE.EQI(i, context) return branch(i, context, "==", i.a, immediate(i)) end
function RESTATE.LTI(i, context) return branch(i, context, "<", i.a, immediate(i)) end
function RESTATE.LEI(i, context) return branch(i, context, "<=", i.a, immediate(i)) end
function RESTATE.GTI(i, context) return branch(i, context, "<", immediate(i), i.a) end
function RESTATE.GEI(i, context) return branch(i, context, "<=", immediate(i), i.a) end
function RESTATE.TEST(i, context) return branch(i, context, "truth", i.a) end

---Adds a block that has no instruction of its own, between this instruction and the next.
---@param context cuda.compiler.Context
---@param statement cuda.compiler.Statement
---@param to number
---@return number position
local function insert_block(context, statement, to)
  local position = context.position + 0.5
  context.inserted[position] = { statement, { kind = "jump", to = to } }
  return position
end

---`a = b or ...` copies b only when it jumps.
function RESTATE.TESTSET(i, context)
  local statement = branch(i, context, "truth", i.b)
  local side = i.k and "to" or "otherwise"
  statement[side] = insert_block(context, move(i.a, i.b), statement[side])
  return statement
end

---Each round of a numeric `for` begins in an inserted block that sets its variable.
function RESTATE.FORPREP(i, context)
  local position = context.position
  local top = insert_block(context, { kind = "for_round", target = i.a }, position + 1)
  return { kind = "for_start", target = i.a, to = top, otherwise = position + i.bx + 2 }
end

function RESTATE.FORLOOP(i, context)
  local position = context.position
  return { kind = "for_next", target = i.a, to = position - i.bx + 0.5, otherwise = position + 1 }
end

function RESTATE.CALL(i)
  return { kind = "call", target = i.a, count = count(i.b), wanted = count(i.c) }
end
function RESTATE.TAILCALL(i) return { kind = "call", target = i.a, count = count(i.b) } end
function RESTATE.VARARG(i) return { kind = "vararg", target = i.a, wanted = count(i.c) } end
function RESTATE.RETURN(i) return { kind = "return", target = i.a, count = count(i.b) } end
function RESTATE.RETURN0() return { kind = "return", target = 0, count = 0 } end
function RESTATE.RETURN1(i) return { kind = "return", target = i.a, count = 1 } end

-- These serve metamethods, closures and the stack, or belong to the instruction before.
for _, opcode in ipairs { "MMBIN", "MMBINI", "MMBINK", "CLOSE", "VARARGPREP", "EXTRAARG" } do
  RESTATE[opcode] = function() end
end

local GENERIC_FOR = "a kernel cannot use 'for ... in'; write 'for i = 1, #x'"
for opcode, reason in pairs {
  SETUPVAL = "a kernel cannot assign to an upvalue; use a local, or store the value in a buffer",
  SETTABUP = "a kernel cannot assign to a global or to a table's field; use a local, or store "
    .. "the value in a buffer",
  CLOSURE = "a kernel cannot define a function; define it outside the kernel and call it",
  TBC = "a kernel cannot have a <close> variable; use a plain local",
  TFORPREP = GENERIC_FOR, TFORCALL = GENERIC_FOR, TFORLOOP = GENERIC_FOR,
} do
  RESTATE[opcode] = function() return { kind = "refuse", reason = reason } end
end

---@param prototype cuda.compiler.Prototype
---@return table<number, cuda.compiler.Statement[]> statements by position
---@return table<number, true> targets the positions that something jumps to
return function(prototype)
  local statements, is_target = {}, { true }
  local context = { instructions = prototype.instructions, constants = prototype.constants }
  for position, instruction in ipairs(prototype.instructions) do
    context.position, context.inserted = position, {}
    context.inserted[position] = { RESTATE[instruction.opcode](instruction, context) }
    for at, list in pairs(context.inserted) do
      statements[at] = list
      for _, statement in ipairs(list) do
        statement.line = instruction.line
        if statement.to then is_target[statement.to] = true end
        if statement.otherwise then is_target[statement.otherwise] = true end
      end
    end
  end
  return statements, is_target
end
