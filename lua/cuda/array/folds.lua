-- The built-in reductions, with NumPy's dtypes. Each takes the dtype of the elements.

local compiler = require "cuda.compiler"
local operations = require "cuda.array.operations"
local promotion = require "cuda.array.promotion"
local typed = require "cuda.array.typed"

---@class cuda.array.Fold
---@field total string the dtype that the elements are converted to, and combined in
---@field result string
---@field combine function of two totals
---@field averages? boolean the total is divided by the count
---@field searches? boolean `combine` tells whether its first argument beats its second, and the
---result is the position of the first element that none beats

---@type table<string, fun(dtype: string): cuda.array.Fold>
local folds = {}

---@param operation string
---@param result string
---@return cuda.array.Fold
local function by(operation, result)
  local total = promotion.working(result)
  local code = typed.code(operations.step(operation, { notes = {} }, total, total), { total, total })
  local combine = compiler.intrinsic(operation, function() return total, code end)
  return { total = total, result = result, combine = combine }
end

---@param dtype string
---@return string
local function widened(dtype)
  if promotion.kind(dtype) == "float" then return dtype end
  return dtype:find("^uint") and "uint64" or "int64"
end

function folds.sum(dtype) return by("add", widened(dtype)) end

function folds.prod(dtype) return by("multiply", widened(dtype)) end

function folds.min(dtype) return by("minimum", dtype) end

function folds.max(dtype) return by("maximum", dtype) end

function folds.any() return by("or", "bool") end

function folds.all() return by("and", "bool") end

function folds.mean(dtype)
  local fold = by("add", promotion.kind(dtype) == "float" and dtype or "float64")
  fold.averages = true
  return fold
end

-- A NaN beats every number.
for name, symbol in pairs { argmin = ">=", argmax = "<=" } do
  local beats = compiler.intrinsic(name, function()
    return "bool", ("(!($1 %s $2) && $2 == $2)"):format(symbol)
  end)
  folds[name] = function(dtype)
    return { total = promotion.working(dtype), result = "int64", combine = beats, searches = true }
  end
end

return folds
