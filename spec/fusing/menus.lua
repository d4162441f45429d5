-- The operations that a program may use on each dtype.
--
-- Each operation, dtype and layout is a kernel to compile. So only float32 has every operation, and
-- only a few of those take any layout. Each other dtype has a short menu, which changes with every
-- thousand seeds: a run of hundreds stays cheap, and a long one meets every pairing.
--
-- In a template $1 is the operand, $2 and $3 are others of its dtype, and $n is a number.

local menus = {}

menus.DTYPES = {
  "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
  "float16", "bfloat16", "float64", "float32",
}

menus.FOLDS = { "sum", "prod", "min", "max", "mean", "argmin", "argmax", "any", "all" }

---For float32 in any layout.
menus.COMMON = { "($1 + $2)", "($1 - $2)", "($1 * $2)", "($n * $1)" }

local OF_ANY = {
  "($1 + $2)", "($1 * $2)", "($1 / $2)", "cuda.minimum($1, $2)", "cuda.maximum($1, $2)",
  "$1:eq($2)", "$1:ne($2)", "$1:lt($2)", "$1:ge($2)", "$1:abs()", "$1:sqrt()",
  "cuda.where($2:lt($3), $1, $3)",
}
local OF_NUMBERS = {
  "($1 - $2)", "(-$1)", "($1 + $n)", "($n - $1)", "($1 * $n)", "($1 / $n)", "($n / $1)",
  "($1 // $2)", "($1 % $2)", "($1 % $n)", "($1 ^ 2)", "($1 ^ 3)", "($1 * $2 + $3)",
  "$1:gt($n)", "$1:le($n)", "$1:sign()", "$1:clip(1, 3)", "cuda.maximum($1, 0)",
  "cuda.where($1:gt(0), $1, $n)",
}
local OF_BITS = { "($1 & $2)", "($1 | $2)", "($1 ~ $2)", "(~$1)", "($1 * 0.5)" }
local OF_INTEGERS = { "($1 << $2)", "($1 >> $n)", "($1 // $n)", "($1 & $n)", "$1:lt(300)" }
local OF_FLOATS = {
  "($1 ^ -1)", "($1:abs() ^ 0.5)", "($1:abs() ^ -1.5)", "($1:abs() ^ $2)", "(2 ^ $1)",
  "$1:abs():log()", "cuda.hypot($1, $2)", "cuda.atan2($1, $2)",
}
for name in ([[exp exp2 expm1 log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh
  acosh atanh floor ceil trunc round isnan isinf isfinite]]):gmatch("%w+") do
  table.insert(OF_FLOATS, "$1:" .. name .. "()")
end

---@param dtype string
---@return string[]
local function operations_of(dtype)
  local all = {}
  for _, group in ipairs(dtype == "bool" and { OF_ANY, OF_BITS }
    or dtype:find("int") and { OF_ANY, OF_NUMBERS, OF_BITS, OF_INTEGERS }
    or { OF_ANY, OF_NUMBERS, OF_FLOATS }) do
    table.move(group, 1, #group, #all + 1, all)
  end
  return all
end

---For contiguous buffers of one shape.
---@class fusing.Menu
---@field operations string[]
---@field fold string
---@field other string a dtype that it is converted to and mixed with
---@field mixed string the operation in which it is

---@type table<integer, table<string, fusing.Menu>>
local made = {}

---May reseed `math.random`.
---@param seed integer
---@return table<string, fusing.Menu> by dtype
function menus.of(seed)
  local thousand = seed // 1000
  if made[thousand] then return made[thousand] end
  math.randomseed(thousand, 1)
  local function pick(list) return list[math.random(#list)] end
  made[thousand] = {}
  for _, dtype in ipairs(menus.DTYPES) do
    local operations = operations_of(dtype)
    while dtype ~= "float32" and #operations > 4 do
      table.remove(operations, math.random(#operations))
    end
    made[thousand][dtype] = {
      operations = operations, fold = pick(menus.FOLDS), other = pick(menus.DTYPES),
      mixed = pick { "($1 + $2)", "($1 * $2)", "($1 / $2)", "$1:lt($2)", "cuda.maximum($1, $2)" },
    }
  end
  return made[thousand]
end

return menus
