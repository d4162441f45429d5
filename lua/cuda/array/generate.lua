-- Writes the source of one kernel of array math: a routine's function objects, the constants of a
-- form, and an entry point that hands its parameters to map.cuh or reduce.cuh.

local compiler = require "cuda.compiler"
local native = require "cuda.native"

local CONSTANTS = [[
typedef %s Index;
constexpr int RANK = %d, KEPT_RANK = %d, PACKED_AXIS = %d, WIDTH = %d, DEPTH = %d;
constexpr bool IS_TILED = %d;
]]

local MAP = [[
using namespace array;
__global__ __launch_bounds__(MAP_THREADS) void elementwise(
    const Space<0, RANK> space, const Function function, %s) {
  const auto store = [&](const Point &point, const auto &results) {
    %s
  };
  map(space, function, store%s);
}
]]
local STORE = "%s.store(point, results, [](const Function::Result &result) { return result%s; });"

local FOLD = [[
typedef %s Value;
constexpr bool SEARCHES = %s, AVERAGES = %s;
]]

local REDUCE = [[
using namespace array;
__global__ __launch_bounds__(REDUCE_THREADS) void reduction(
    const Pass pass, const Space<0, KEPT_RANK> kept, const Space<KEPT_RANK, RANK> reduced,
    const Function function, const Combine combine, %s) {
  reduce(pass, kept, reduced, Fold{function, combine}, operand_0%s);
}
]]

---@param name string
---@return string
local function file(name) return ('#line 1 "%s"\n%s'):format(name, native.embedded(name)) end

---The declarations of the operands, which count from 0, and the list of the arguments' names.
---@param routine cuda.array.Routine
---@param packed integer a bit for each operand
---@return string declarations, string names
local function declare_operands(routine, packed)
  local declarations, names = {}, {}

  ---@param dtype string
  ---@param is_scalar? boolean
  local function declare(dtype, is_scalar)
    local number, c_name = #declarations, compiler.c_name(dtype)
    local type = is_scalar and ("Scalar<%s>"):format(c_name)
      or ("View<%s, %s>"):format(c_name, packed >> number & 1 == 1)
    table.insert(declarations, ("const %s operand_%d"):format(type, number))
  end
  declare(routine.results[1])
  for index, argument in ipairs(routine.arguments) do
    declare(argument.dtype, argument.is_scalar)
    names[index] = ", operand_" .. index
  end
  for index = 2, #routine.results do declare(routine.results[index]) end
  return table.concat(declarations, ", "), table.concat(names)
end

---@param routine cuda.array.Routine
---@param operands string
---@param arguments string
---@return string
local function map_source(routine, operands, arguments)
  local stores = {}
  for index in ipairs(routine.results) do
    local name = "operand_" .. (index == 1 and 0 or #routine.arguments + index - 1)
    stores[index] = STORE:format(name, #routine.results > 1 and ".value" .. index or "")
  end
  return file("cuda/array/map.cuh") .. MAP:format(operands, table.concat(stores, "\n"), arguments)
end

---@param routine cuda.array.Routine
---@param operands string
---@param arguments string
---@return string
local function reduce_source(routine, operands, arguments)
  local fold = routine.fold --[[@as cuda.array.Fold]]
  if fold.searches then
    operands, arguments = operands .. ", const Positions positions", ", positions" .. arguments
  end
  return FOLD:format(compiler.c_name(fold.total), fold.searches or false, fold.averages or false)
    .. file("cuda/array/reduce.cuh") .. REDUCE:format(operands, arguments)
end

---@param routine cuda.array.Routine
---@param form string the bytes of a Form; see src/core/array/loop.h
---@return string
return function(routine, form)
  local rank, kept_rank, packed_axis, width, depth, packed, is_wide, is_tiled =
    ("I4"):rep(8):unpack(form)
  return table.concat {
    file("cuda/compiler/runtime.cuh"),
    routine.source:find("numpy::", 1, true) and file("cuda/array/numpy.cuh") or "",
    routine.source,
    CONSTANTS:format(is_wide == 1 and "long long" or "int", rank, kept_rank, packed_axis, width,
      depth, is_tiled),
    file("cuda/array/loop.cuh"),
    (routine.fold and reduce_source or map_source)(routine, declare_operands(routine, packed)),
  }
end
