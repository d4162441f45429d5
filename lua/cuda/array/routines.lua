-- Translates the functions of array math for their arguments' types. src/bind/array/routine.c keeps the
-- routines, and calls this module only when none suits.

local compiler = require "cuda.compiler"
local folds = require "cuda.array.folds"
local generate = require "cuda.array.generate"
local native = require "cuda.native"
local operations = require "cuda.array.operations"
local promotion = require "cuda.array.promotion"
local rules = require "cuda.compiler.rules"
local typed = require "cuda.array.typed"

local routines = {}

---A translated function: its inputs; and, unless it is a script's own Lua function, the name or
---function that it was made for and the closure that was translated in its place.
---@alias cuda.array.Part [userdata, any, function?]

---src/bind/array/routine.c reads the first four fields, and the parts. The kernels are under their
---forms' bytes.
---@class cuda.array.Routine
---@field name string
---@field dtypes string a byte for each operand
---@field is_costly boolean
---@field natural integer bit n: argument n must not be a negative Lua integer
---@field [1] cuda.array.Part? the function's, unless it is built in and cannot fail
---@field [2] cuda.array.Part? a reduction's, likewise
---@field source string of its function objects
---@field arguments { dtype: string, is_scalar: boolean }[]
---@field results string[]
---@field fold? cuda.array.Fold

-- By their codes in src/bind/array/routine.c, from 0: the dtypes, and then the types of Lua's values.
local TYPES = {
  "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
  "float16", "bfloat16", "float32", "float64", "integer", "number", "bool",
}
local BOOLEAN_CODE, TYPE_BITS, NOTES = 15, 5, { "below", "above" }
local DTYPE_COUNT, CODES = 13, {}
for code = 1, DTYPE_COUNT do CODES[TYPES[code]] = string.char(code - 1) end

-- A function with a loop or this much C++ is bound by arithmetic. Copies of it for each element of
-- a pack would only slow its compilation.
local COSTLY_SOURCE = 4000

---An error inside luacuda's own Lua is the script's mistake, and gets the script's line.
---@param message any
local function raise_translation_error(message)
  local own_line = "%[luacuda%] [^:]*:%d+"
  local reason = type(message) == "string" and message:match("^" .. own_line .. ": (.*)")
  if reason then native.raise(reason) end
  error(message, 0)
end

---`subject` is what the script gave, and `fn` what stands for it.
---@param subject function|string
---@param fn any
---@param request cuda.compiler.Request
---@return cuda.array.Part?, cuda.compiler.Translation
local function translate(subject, fn, request)
  local body = fn
  if not rules.has_code(fn) then
    fn = function(...) return body(...) end
  end
  request.exact = type(subject) == "string"
  local is_translated, translation = pcall(compiler.translate, fn, request)
  if not is_translated then raise_translation_error(translation) end
  if #translation.results == 0 then
    native.raise("the function must return a number or a boolean")
  end
  if request.exact and not translation.can_fail then return nil, translation end
  local inputs = native.inputs(translation)
  return fn == subject and { inputs } or { inputs, subject, fn }, translation
end

---@param routine cuda.array.Routine
---@param position integer
---@param part? cuda.array.Part
---@param translation cuda.compiler.Translation
local function add_part(routine, position, part, translation)
  routine[position] = part
  routine.source = routine.source .. translation.source
  routine.is_costly =
    routine.is_costly or translation.has_loops or #translation.source > COSTLY_SOURCE
end

---@param subject function|string
---@return string
local function name_of(subject)
  if type(subject) == "string" then return subject end
  local info = debug.getinfo(subject, "S")
  if info.what == "C" then return "function" end
  return ("%s:%d"):format(info.source:match("^[@=].-([^/]*)$") or "function", info.linedefined)
end

---@type fun(x: any): any
local function identity(x) return x end

---The function for a row of operations.lua. Gives `parameters` their dtypes.
---@param routine cuda.array.Routine
---@param name string
---@param codes string
---@param parameters cuda.compiler.TypeName[]
---@param dtype? string
---@return function
local function built_in(routine, name, codes, parameters, dtype)
  local row, notes = operations.named[name], {}
  for index = 1, #codes do
    local note = codes:byte(index) >> TYPE_BITS
    notes[index] = NOTES[note] or note > 0 and row.constants[note - #NOTES] or nil
    if codes:byte(index) == BOOLEAN_CODE and index <= (row.masks or 0) then
      native.raise("a Lua boolean is no mask: ==, ~= and 'not' look at a buffer as a whole; for "
        .. "its elements use :eq, :ne and ~")
    end
  end
  local step = operations.step(name, { notes = notes, dtype = dtype }, table.unpack(parameters))
  table.move(typed.arguments(step, parameters), 1, #parameters, 1, parameters)
  for index in pairs(step.is_natural) do routine.natural = routine.natural | 1 << index end
  local fn = compiler.intrinsic(name, function() return step.dtype, typed.code(step, parameters) end)
  return step.check and step.check(fn) or fn
end

---A routine with its first part.
---@param subject function|string
---@param codes string
---@param stored_as? string
---@return cuda.array.Routine
local function begin(subject, codes, stored_as)
  local routine = { source = "", arguments = {}, results = {}, natural = 0 }
  local parameters, fn = {}, subject == "identity" and identity or subject
  for index = 1, #codes do parameters[index] = TYPES[codes:byte(index) % (1 << TYPE_BITS) + 1] end
  if type(fn) == "string" then fn = built_in(routine, fn, codes, parameters, stored_as) end
  for index, name in ipairs(parameters) do
    routine.arguments[index] =
      { dtype = promotion.dtype(name), is_scalar = codes:byte(index) >= DTYPE_COUNT }
  end
  local part, translation =
    translate(subject, fn, { name = "Function", parameters = parameters, result = stored_as })
  add_part(routine, 1, part, translation)
  for index, name in ipairs(translation.results) do
    routine.results[index] = promotion.dtype(name)
  end
  return routine
end

---The dtypes of the first result, of the arguments, and of the others.
---@param routine cuda.array.Routine
---@param ... string
---@return string
local function operand_dtypes(routine, ...)
  local codes = { CODES[routine.results[1]] }
  for _, argument in ipairs(routine.arguments) do table.insert(codes, CODES[argument.dtype]) end
  for _, dtype in ipairs { ... } do table.insert(codes, CODES[dtype]) end
  return table.concat(codes)
end

---@param subject function|string
---@param stored_as? string a dtype that the result must fit
---@param codes string the arguments' types
---@return cuda.array.Routine
function routines.map(subject, stored_as, codes)
  local routine = begin(subject, codes, stored_as)
  routine.dtypes = operand_dtypes(routine, table.unpack(routine.results, 2))
  routine.name = (type(subject) == "function" and "map " or "") .. name_of(subject)
  if subject == "astype" then routine.name = "astype " .. stored_as end
  return routine
end

---@param dtype string
---@return cuda.compiler.Request
local function combine_request(dtype) return { name = "Combine", parameters = { dtype, dtype } } end

---A script's function may widen its arguments, as `a + b` does a uint8. The total then has the
---wider dtype.
---@param combine function
---@param dtype string
---@return cuda.array.Fold
---@return cuda.array.Part?
---@return cuda.compiler.Translation
local function translate_combine(combine, dtype)
  for _ = 1, 3 do
    local part, translation = translate(combine, combine, combine_request(dtype))
    local result = promotion.dtype(translation.results[1])
    if #translation.results > 1 or (result == "bool") ~= (dtype == "bool") then break end
    if result == dtype then return { total = dtype, result = dtype }, part, translation end
    dtype = result
  end
  return native.raise("the reducing function must return one value of the kind that it takes: "
    .. dtype)
end

---@param subject function|string
---@param combine function|string
---@param codes string the arguments' types
---@return cuda.array.Routine
function routines.reduce(subject, combine, codes)
  local routine = begin(subject, codes)
  if #routine.results > 1 then
    native.raise(("the function must return one value to reduce, not %d"):format(#routine.results))
  end
  local fold, part, translation
  if type(combine) == "string" then
    fold = folds[combine](routine.results[1])
    part, translation = translate(combine, fold.combine, combine_request(fold.total))
  else
    fold, part, translation = translate_combine(combine, routine.results[1])
  end
  add_part(routine, 2, part, translation)
  routine.fold, routine.results = fold, { fold.result }
  routine.dtypes = operand_dtypes(routine, fold.total)
  routine.name = type(combine) == "string" and combine or "reduce"
  if subject ~= "identity" then routine.name = routine.name .. " " .. name_of(subject) end
  return routine
end

---@param routine cuda.array.Routine
---@param form string the bytes of a Form
---@return cuda.Kernel
function routines.compile(routine, form)
  routine[form] = native.compile_kernel(generate(routine, form), true)
  return routine[form]
end

return routines
