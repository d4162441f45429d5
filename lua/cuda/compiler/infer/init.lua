-- Builds the typed graph of a whole function, from its arguments to its results. It makes passes
-- until the guesses about what its loops change all hold, and its totals are wide enough.

local Graph = require "cuda.compiler.graph"
local Inputs = require "cuda.compiler.infer.inputs"
local arrays = require "cuda.compiler.infer.arrays"
local calls = require "cuda.compiler.infer.calls"
local mixed = require "cuda.compiler.infer.mixed"
local native = require "cuda.native"
local rules = require "cuda.compiler.rules"
local totals = require "cuda.compiler.infer.totals"
local types = require "cuda.compiler.types"

---@param graph cuda.compiler.Graph
---@param code cuda.compiler.Code
---@return cuda.compiler.Value[]
local function root_arguments(graph, code)
  local request, values, names = graph.request, {}, code.blocks[1].names
  for index, value in ipairs(request.arguments or {}) do
    values[index] = graph.inputs:argument(index, names[index - 1] or "argument", value)
  end
  for index, name in ipairs(request.parameters or {}) do
    local node = { kind = "node", op = "parameter", type = types.named[name] }
    node.name, graph.parameters[index] = names[index - 1], node
    values[index] = request.exact and node or graph:read(node)
  end
  return values
end

---@param graph cuda.compiler.Graph
---@param results cuda.compiler.Value[]
local function finish(graph, results)
  if graph.request.arguments then
    for _, result in ipairs(results) do
      if result.kind ~= "nil" then
        graph:refuse("a kernel cannot return a value; store it in a buffer")
      end
    end
    results = {}
  elseif graph.request.result and Graph.is_scalar(results[1]) then
    results = { arrays.fit(graph, results[1], types.named[graph.request.result]) }
  end
  for index, result in ipairs(results) do
    if result.kind == "unusable" or result.kind == "optional" then
      graph:refuse("the function returns %s on one path and %s on another",
        result.first or Graph.describe(result.value), result.second or "nil")
    elseif not Graph.is_scalar(result) then
      graph:refuse("the function must return numbers or booleans, not %s", Graph.describe(result))
    end
    results[index], graph.results[index] = mixed.settle(graph, result), result.type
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
    local graph = Graph.new(request)
    local pass = { graph = graph, codes = codes, statement_count = 0, is_final = true }
    graph.inputs, graph.place = Inputs.new(graph, pinned), Graph.place_of(fn)
    graph:start_block()
    local arguments = root_arguments(graph, calls.code_of(pass, root))
    local finished, results = pcall(calls.compile, pass, memory, root, arguments)
    if finished and pass.is_final then
      finish(graph, results)
      if not totals.widen(graph) then return graph end
    elseif results == Inputs.PINNED then
      memory = {} -- with more constants, fewer paths may be taken
    elseif not finished then
      error(results, 0)
    end
  end
end
