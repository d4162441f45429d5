-- The part of Lua's standard library that device code can call.

local Graph = require "cuda.compiler.graph"
local cpp = require "cuda.compiler.cpp"
local mixed = require "cuda.compiler.infer.mixed"
local operators = require "cuda.compiler.infer.operators"
local rules = require "cuda.compiler.rules"
local types = require "cuda.compiler.types"

local library = {}

local BOOL, INTEGER, NUMBER = types.bool, types.integer, types.number
local PRINTF_ARGUMENT_LIMIT = 32

---An argument that must be a number.
---@param graph cuda.compiler.Graph
---@param value? cuda.compiler.Value
---@param position integer
---@param name string the function's
---@return cuda.compiler.Value
function library.number(graph, value, position, name)
  return operators.as_number(graph, value) or graph:bad_argument(position, name, "number", value)
end

---Defines math[name], if this Lua has it, as a function of `least` to `most` numbers.
---@param name string
---@param least integer
---@param most integer
---@param rule cuda.compiler.Rule
local function define_math(name, least, most, rule)
  local fn = math[name]
  if not fn then return end
  rules.of[fn] = function(graph, ...)
    local values, numbers = { ... }, {}
    for position = 1, math.max(least, math.min(#values, most)) do
      local value = values[position]
      if position > least and value.kind == "nil" then break end
      numbers[position] = library.number(graph, value, position, name)
    end
    return operators.fold(graph, fn, table.unpack(numbers)) or rule(graph, table.unpack(numbers))
  end
end

---@param code string
---@param code_for_two? string
---@return cuda.compiler.Rule
local function float_function(code, code_for_two)
  return function(graph, ...)
    local a, b = operators.unify(graph, NUMBER, ...)
    return graph:expression(a.type, b and code_for_two or code, a, b)
  end
end

for name in ("sqrt exp sin cos tan asin acos sinh cosh tanh log10"):gmatch("%S+") do
  define_math(name, 1, 1, float_function(name .. "($1)"))
end
define_math("atan", 1, 2, float_function("atan($1)", "atan2($1, $2)"))
define_math("log", 1, 2, float_function("log($1)", "lua::logarithm($1, $2)"))
define_math("pow", 2, 2, float_function("pow($1, $2)"))

for name, factor in pairs { deg = 180 / math.pi, rad = math.pi / 180 } do
  define_math(name, 1, 1, function(graph, x)
    return operators.of["*"](graph, x, graph:constant(factor))
  end)
end

---@param graph cuda.compiler.Graph
---@param code string
---@param fn function
---@param x cuda.compiler.Value
---@return cuda.compiler.Node
local function round(graph, code, fn, x)
  if x.type == INTEGER then return x end
  local folded = operators.fold(graph, fn, x)
  if folded and folded.type == INTEGER then return folded end
  return mixed.round(graph, x, function(float)
    graph:check(graph:expression(BOOL, "lua::fits_integer($1)", float),
      "number ", float, " has no integer representation")
    return graph:expression(INTEGER, code, float)
  end)
end

for _, name in ipairs { "floor", "ceil" } do
  local code, fn = ("lua::to_integer(%s($1))"):format(name), math[name]
  rules.of[fn] = function(graph, x)
    return round(graph, code, fn, library.number(graph, x, 1, name))
  end
end

rules.of[math.modf] = function(graph, x)
  x = library.number(graph, x, 1, "modf")
  if x.type == INTEGER then return x, graph:constant(0.0) end
  local whole = round(graph, "lua::to_integer($1)", math.modf, x)
  return whole, graph:expression(x.type, "$1 - trunc($1)", x.float or x)
end

define_math("tointeger", 1, 1, operators.to_integer)

define_math("abs", 1, 1, function(graph, x)
  return operators.arithmetic(graph, { integer = "abs", float = "fabs($1)" }, x)
end)

define_math("fmod", 2, 2, function(graph, a, b)
  return operators.arithmetic(graph, { integer = "remainder", float = "fmod($1, $2)",
    zero_complaint = "bad argument #2 to 'fmod' (zero)" }, a, b)
end)

define_math("ult", 2, 2, function(graph, a, b)
  return graph:expression(BOOL, "(unsigned long long)$1 < (unsigned long long)$2",
    operators.to_integer(graph, a), operators.to_integer(graph, b))
end)

---As in Lua, a later argument wins only if it compares better, which a NaN never does.
---@param graph cuda.compiler.Graph
---@param name "min"|"max"
---@param best cuda.compiler.Value
---@param other cuda.compiler.Value
---@return cuda.compiler.Value
local function better(graph, name, best, other)
  ---@param a cuda.compiler.Value
  ---@param b cuda.compiler.Value
  ---@return cuda.compiler.Node
  local function loses(a, b)
    if name == "min" then a, b = b, a end
    return operators.of["<"](graph, a, b)
  end

  local a, b = operators.unify(graph, INTEGER, best, other)
  if a.type == INTEGER then return graph:add(name, INTEGER, a, b) end
  -- Rounding keeps the order, so the float needs no exact comparison.
  local float = graph:select(loses(a, b), b, a)
  return mixed.keep_kind(graph, float, loses(best, other), other, best)
end

for _, name in ipairs { "min", "max" } do
  local fn = math[name]
  rules.of[fn] = function(graph, first, ...)
    local best = library.number(graph, first, 1, name)
    for index, value in ipairs { ... } do
      local other = library.number(graph, value, index + 1, name)
      best = operators.fold(graph, fn, best, other) or better(graph, name, best, other)
    end
    return best
  end
end

rules.of[math.type] = function(graph, value)
  local number = operators.as_number(graph, value)
  return graph:constant(number and number.type.kind)
end

rules.of[type] = function(graph, value)
  if not value then graph:refuse("bad argument #1 to 'type' (value expected)") end
  return graph:constant(operators.lua_type(value))
end

rules.of[select] = function(graph, which, ...)
  if which and which.string == "#" then return graph:constant(select("#", ...)) end
  local index = graph.inputs:known(library.number(graph, which, 1, "select"))
  if math.type(index) ~= "integer" or index == 0 or index < -select("#", ...) then
    graph:refuse("bad argument #1 to 'select' (a kernel needs a constant index that is in range)")
  end
  return select(index, ...)
end

rules.of[table.unpack] = function(graph, list, ...)
  if not list or list.kind ~= "list" or ... then
    graph:refuse("in a kernel 'table.unpack' takes only a shape, such as x.shape")
  end
  return table.unpack(list)
end

---@param graph cuda.compiler.Graph
---@param value? cuda.compiler.Value
---@return cuda.compiler.Value
local function to_text(graph, value)
  value = mixed.settle(graph, value or Graph.NIL)
  if value.kind == "text" then return value end
  if value.kind == "nil" then return graph:constant("nil") end
  if value.kind ~= "node" then
    graph:refuse("a kernel cannot show %s; show strings, numbers and booleans",
      Graph.describe(value))
  end
  return { kind = "text", graph:read(value) }
end

rules.of[tostring] = to_text

local PRINTF = {
  boolean = { "%s", '$n ? "true" : "false"', count = 1 },
  integer = { "%lld", "$n", count = 1 },
  float = { "%.14g%s", "(double)$n, lua::float_suffix($n)", count = 2 },
}

rules.of[print] = function(graph, ...)
  local format, arguments, nodes, count = {}, { "" }, {}, 0
  for index, value in ipairs { ... } do
    if index > 1 then table.insert(format, "\t") end
    for _, part in ipairs(to_text(graph, value)) do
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
    graph:refuse("too many numbers for one 'print' in a kernel; split it")
  end
  arguments[1] = cpp.string(table.concat(format) .. "\n")
  graph:effect(nil, ("printf(%s)"):format(table.concat(arguments, ", ")), table.unpack(nodes))
end

rules.of[error] = function(graph, message, level)
  level = level and level.kind ~= "nil" and library.number(graph, level, 2, "error").value or 1
  local place = graph.place
  for _ = 2, math.min(level, 200) do place = place.caller or place end
  graph:require(graph:constant(false), to_text(graph, message), level > 0 and place)
  graph.block = nil
end

rules.of[assert] = function(graph, condition, ...)
  if not condition then graph:refuse("bad argument #1 to 'assert' (value expected)") end
  local truth = operators.of.truth(graph, condition)
  graph:require(truth, ... and to_text(graph, (...)) or { "assertion failed!" })
  if truth.value == false then graph.block = nil end
  return condition, ...
end

local REPORTERS = { print = print, assert = assert, error = error }

---Hosts and test frameworks put their own in place of the functions that only report. In a kernel
---those names keep Lua's meaning, unless they are the script's own local functions.
---@param callee cuda.compiler.Value
---@return cuda.compiler.Rule?
function library.reporter(callee)
  if Graph.is_scalar(callee) then return nil end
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
---@param graph cuda.compiler.Graph
---@param callee cuda.compiler.Value
function library.refuse_call(graph, callee)
  graph:refuse("a kernel cannot call '%s'; %s", callee.name,
    WAYS_OUT[callee.name:match("[%w_]*$")] or "call it outside the kernel and pass its result in")
end

return library
