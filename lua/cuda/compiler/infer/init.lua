-- Builds the SSA form of a whole function, from its arguments to its results. It makes passes
-- until the guesses about what its loops change all hold, and its totals are wide enough.

local Inputs = require "cuda.compiler.infer.inputs"
local SSA = require "cuda.compiler.ssa"
local arrays = require "cuda.compiler.infer.arrays"
local calls = require "cuda.compiler.infer.calls"
local mixed = require "cuda.compiler.infer.mixed"
local native = require "cuda.native"
local rules = require "cuda.compiler.rules"
local totals = require "cuda.compiler.infer.totals"
local types = require "cuda.compiler.types"

---@param ssa cuda.compiler.SSA
---@param code cuda.compiler.Code
---@return cuda.compiler.Value[]
local function root_arguments(ssa, code)
  local request, values, names = ssa.request, {}, code.blocks[1].names
  for index, value in ipairs(request.arguments or {}) do
    values[index] = ssa.inputs:argument(index, names[index - 1] or "argument", value)
  end
  for index, name in ipairs(request.parameters or {}) do
    local is_large = name == "number" and (request.large or {})[index]
    local type = is_large and types.large_number or types.named[name]
    local node = { kind = "node", op = "parameter", type = type }
    node.name, ssa.parameters[index] = names[index - 1], node
    values[index] = request.exact and node or ssa:read(node)
  end
  return values
end

---@param ssa cuda.compiler.SSA
---@param results cuda.compiler.Value[]
local function finish(ssa, results)
  if ssa.request.arguments then
    for _, result in ipairs(results) do
      if result.kind ~= "nil" then
        ssa:refuse("a kernel cannot return a value; store it in a buffer")
      end
    end
    results = {}
  elseif ssa.request.result and SSA.is_scalar(results[1]) then
    results = { arrays.fit(ssa, results[1], types.named[ssa.request.result]) }
  end
  for index, result in ipairs(results) do
    if result.kind == "unusable" or result.kind == "optional" then
      ssa:refuse("the function returns %s on one path and %s on another",
        result.first or SSA.describe(result.value), result.second or "nil")
    elseif not SSA.is_scalar(result) then
      ssa:refuse("the function must return numbers or booleans, not %s", SSA.describe(result))
    end
    results[index], ssa.results[index] = mixed.settle(ssa, result), result.type
  end
  if ssa.block then ssa.block.results, ssa.block.place = results, ssa.place end
end

---@param fn function
---@param request cuda.compiler.Request
---@return cuda.compiler.SSA
return function(fn, request)
  if not rules.has_code(fn) then
    native.raise("only a Lua function can be compiled; call this one from inside one")
  end
  local root, codes, memory, pinned = Inputs.root(fn), {}, {}, {}
  while true do
    local ssa = SSA.new(request)
    local pass = { ssa = ssa, codes = codes, statement_count = 0, is_final = true }
    ssa.inputs, ssa.place = Inputs.new(ssa, pinned), SSA.place_of(fn)
    ssa:start_block()
    local arguments = root_arguments(ssa, calls.code_of(pass, root))
    local finished, results = pcall(calls.compile, pass, memory, root, arguments)
    if finished and pass.is_final then
      finish(ssa, results)
      if not totals.widen(ssa) then return ssa end
    elseif results == Inputs.PINNED then
      memory = {} -- with more constants, fewer paths may be taken
    elseif not finished then
      error(results, 0)
    end
  end
end
