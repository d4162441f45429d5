-- The part of Lua's standard library that device code can call.

local SSA = require "cuda.compiler.ssa"
local cpp = require "cuda.compiler.cpp"
local mixed = require "cuda.compiler.infer.mixed"
local operators = require "cuda.compiler.infer.operators"
local rules = require "cuda.compiler.rules"
local types = require "cuda.compiler.types"

local library = {}

local BOOL, INTEGER, NUMBER = types.bool, types.integer, types.number
local PRINTF_ARGUMENT_LIMIT = 32

---An argument that must be a number.
---@param ssa cuda.compiler.SSA
---@param value? cuda.compiler.Value
---@param position integer
---@param name string the function's
---@return cuda.compiler.Value
function library.number(ssa, value, position, name)
  return operators.as_number(ssa, value) or ssa:bad_argument(position, name, "number", value)
end

---Defines math[name], if this Lua has it, as a function of `least` to `most` numbers.
---@param name string
---@param least integer
---@param most integer
---@param rule cuda.compiler.Rule
local function define_math(name, least, most, rule)
  local fn = math[name]
  if not fn then return end
  rules.of[fn] = function(ssa, ...)
    local values, numbers = { ... }, {}
    for position = 1, math.max(least, math.min(#values, most)) do
      local value = values[position]
      if position > least and value.kind == "nil" then break end
      numbers[position] = library.number(ssa, value, position, name)
    end
    return operators.fold(ssa, fn, table.unpack(numbers)) or rule(ssa, table.unpack(numbers))
  end
end

---@param code string
---@param code_for_two? string
---@return cuda.compiler.Rule
local function float_function(code, code_for_two)
  return function(ssa, ...)
    local a, b = operators.unify(ssa, NUMBER, ...)
    return ssa:expression(a.type, b and code_for_two or code, a, b)
  end
end

for name in ("sqrt exp sin cos tan asin acos sinh cosh tanh log10"):gmatch("%S+") do
  define_math(name, 1, 1, float_function(name .. "($1)"))
end
define_math("atan", 1, 2, float_function("atan($1)", "atan2($1, $2)"))
define_math("log", 1, 2, float_function("log($1)", "lua::logarithm($1, $2)"))
define_math("pow", 2, 2, float_function("pow($1, $2)"))

for name, factor in pairs { deg = 180 / math.pi, rad = math.pi / 180 } do
  define_math(name, 1, 1, function(ssa, x)
    return operators.of["*"](ssa, x, ssa:constant(factor))
  end)
end

---@param ssa cuda.compiler.SSA
---@param code string
---@param fn function
---@param x cuda.compiler.Value
---@return cuda.compiler.Node
local function round(ssa, code, fn, x)
  if x.type == INTEGER then return x end
  local folded = operators.fold(ssa, fn, x)
  if folded and folded.type == INTEGER then return folded end
  return mixed.round(ssa, x, function(float)
    ssa:check(ssa:expression(BOOL, "lua::fits_integer($1)", float),
      "number ", float, " has no integer representation")
    return ssa:expression(INTEGER, code, float)
  end)
end

for _, name in ipairs { "floor", "ceil" } do
  local code, fn = ("lua::to_integer(%s($1))"):format(name), math[name]
  rules.of[fn] = function(ssa, x)
    return round(ssa, code, fn, library.number(ssa, x, 1, name))
  end
end

rules.of[math.modf] = function(ssa, x)
  x = library.number(ssa, x, 1, "modf")
  if x.type == INTEGER then return x, ssa:constant(0.0) end
  local whole = round(ssa, "lua::to_integer($1)", math.modf, x)
  return whole, ssa:expression(x.type, "$1 - trunc($1)", x.float or x)
end

define_math("tointeger", 1, 1, operators.to_integer)

define_math("abs", 1, 1, function(ssa, x)
  return operators.arithmetic(ssa, { integer = "abs", float = "fabs($1)" }, x)
end)

define_math("fmod", 2, 2, function(ssa, a, b)
  return operators.arithmetic(ssa, { integer = "remainder", float = "fmod($1, $2)",
    zero_complaint = "bad argument #2 to 'fmod' (zero)" }, a, b)
end)

define_math("ult", 2, 2, function(ssa, a, b)
  return ssa:expression(BOOL, "(unsigned long long)$1 < (unsigned long long)$2",
    operators.to_integer(ssa, a), operators.to_integer(ssa, b))
end)

---As in Lua, a later argument wins only if it compares better, which a NaN never does.
---@param ssa cuda.compiler.SSA
---@param name "min"|"max"
---@param best cuda.compiler.Value
---@param other cuda.compiler.Value
---@return cuda.compiler.Value
local function better(ssa, name, best, other)
  ---@param a cuda.compiler.Value
  ---@param b cuda.compiler.Value
  ---@return cuda.compiler.Node
  local function loses(a, b)
    if name == "min" then a, b = b, a end
    return operators.of["<"](ssa, a, b)
  end

  local a, b = operators.unify(ssa, INTEGER, best, other)
  if a.type == INTEGER then return ssa:add(name, INTEGER, a, b) end
  -- Rounding keeps the order, so the float needs no exact comparison.
  local float = ssa:select(loses(a, b), b, a)
  return mixed.keep_kind(ssa, float, loses(best, other), other, best)
end

for _, name in ipairs { "min", "max" } do
  local fn = math[name]
  rules.of[fn] = function(ssa, first, ...)
    local best = library.number(ssa, first, 1, name)
    for index, value in ipairs { ... } do
      local other = library.number(ssa, value, index + 1, name)
      best = operators.fold(ssa, fn, best, other) or better(ssa, name, best, other)
    end
    return best
  end
end

rules.of[math.type] = function(ssa, value)
  local number = operators.as_number(ssa, value)
  return ssa:constant(number and number.type.kind)
end

rules.of[type] = function(ssa, value)
  if not value then ssa:refuse("bad argument #1 to 'type' (value expected)") end
  return ssa:constant(operators.lua_type(value))
end

rules.of[select] = function(ssa, which, ...)
  if which and which.string == "#" then return ssa:constant(select("#", ...)) end
  local index = ssa.inputs:known(library.number(ssa, which, 1, "select"))
  if math.type(index) ~= "integer" or index == 0 or index < -select("#", ...) then
    ssa:refuse("bad argument #1 to 'select' (a kernel needs a constant index that is in range)")
  end
  return select(index, ...)
end

rules.of[table.unpack] = function(ssa, list, ...)
  if not list or list.kind ~= "list" or ... then
    ssa:refuse("in a kernel 'table.unpack' takes only a shape, such as x.shape")
  end
  return table.unpack(list)
end

---@param ssa cuda.compiler.SSA
---@param value? cuda.compiler.Value
---@return cuda.compiler.Value
local function to_text(ssa, value)
  value = mixed.settle(ssa, value or SSA.NIL)
  if value.kind == "text" then return value end
  if value.kind == "nil" then return ssa:constant("nil") end
  if value.kind ~= "node" then
    ssa:refuse("a kernel cannot show %s; show strings, numbers and booleans",
      SSA.describe(value))
  end
  return { kind = "text", ssa:read(value) }
end

rules.of[tostring] = to_text

local PRINTF = {
  boolean = { "%s", '$n ? "true" : "false"', count = 1 },
  integer = { "%lld", "$n", count = 1 },
  float = { "%.14g%s", "(double)$n, lua::float_suffix($n)", count = 2 },
}

rules.of[print] = function(ssa, ...)
  local format, arguments, nodes, count = {}, { "" }, {}, 0
  for index, value in ipairs { ... } do
    if index > 1 then table.insert(format, "\t") end
    for _, part in ipairs(to_text(ssa, value)) do
      if type(part) == "string" then
        table.insert(format, cpp.format_text(part))
      else
        local conversion = PRINTF[part.type.kind]
        table.insert(nodes, part)
        table.insert(format, conversion[1])
        table.insert(arguments, (conversion[2]:gsub("%$n", "$" .. #nodes)))
        count = count + conversion.count
      end
    end
  end
  if count > PRINTF_ARGUMENT_LIMIT then
    ssa:refuse("too many numbers for one 'print' in a kernel; split it")
  end
  arguments[1] = cpp.string(table.concat(format) .. "\n")
  ssa:effect(nil, ("printf(%s)"):format(table.concat(arguments, ", ")), table.unpack(nodes))
end

rules.of[error] = function(ssa, message, level)
  level = level and level.kind ~= "nil" and library.number(ssa, level, 2, "error").value or 1
  local place = ssa.place
  for _ = 2, math.min(level, 200) do place = place.caller or place end
  ssa:require(ssa:constant(false), to_text(ssa, message), level > 0 and place)
  ssa.block = nil
end

rules.of[assert] = function(ssa, condition, ...)
  if not condition then ssa:refuse("bad argument #1 to 'assert' (value expected)") end
  local truth = operators.of.truth(ssa, condition)
  ssa:require(truth, ... and to_text(ssa, (...)) or { "assertion failed!" })
  if truth.value == false then ssa.block = nil end
  return condition, ...
end

local REPORTERS = { print = print, assert = assert, error = error }

---Hosts and test frameworks put their own in place of the functions that only report. In a kernel
---those names keep Lua's meaning, unless they are the script's own local functions.
---@param callee cuda.compiler.Value
---@return cuda.compiler.Rule?
function library.reporter(callee)
  if SSA.is_scalar(callee) then return nil end
  if REPORTERS[callee.name] and (callee.is_global or not callee.code) then
    return rules.of[REPORTERS[callee.name]]
  end
  for name, fn in pairs(REPORTERS) do
    if callee.value and rawequal(callee.value, rawget(_G, name)) then return rules.of[fn] end
  end
end

local WAYS_OUT = {
  ipairs = "write 'for i = 1, #x'",
  pairs = "write 'for i = 1, #x'",
  random = "fill a buffer from cuda.random and pass it in",
  format = "join a message with ..",
}

---Refuses a call of a C function that has no rule.
---@param ssa cuda.compiler.SSA
---@param callee cuda.compiler.Value
function library.refuse_call(ssa, callee)
  ssa:refuse("a kernel cannot call '%s'; %s", callee.name,
    WAYS_OUT[callee.name:match("[%w_]*$")] or "call it outside the kernel and pass its result in")
end

return library
