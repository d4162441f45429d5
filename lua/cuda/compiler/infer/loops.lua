-- The numeric `for`, with Lua's exact meaning: an integer loop never wraps around, whatever its
-- limit, and a float loop adds its step up as it goes.

local Graph = require "cuda.compiler.graph"
local mixed = require "cuda.compiler.infer.mixed"
local operators = require "cuda.compiler.infer.operators"
local types = require "cuda.compiler.types"

local loops = {}

local less, less_equal, negation = operators.of["<"], operators.of["<="], operators.of["not"]

---@param graph cuda.compiler.Graph
---@param step cuda.compiler.Node
---@param upward cuda.compiler.Node
---@param downward cuda.compiler.Node
---@return cuda.compiler.Node
local function by_direction(graph, step, upward, downward)
  return graph:select(less(graph, graph:constant(0), step), upward, downward)
end

---@param graph cuda.compiler.Graph
---@param value cuda.compiler.Value
---@param role string
---@return cuda.compiler.Node
local function number(graph, value, role)
  return mixed.settle(graph, operators.as_number(graph, value)
    or graph:refuse("'for' %s must be a number, not %s", role, Graph.describe(value)))
end

---@param graph cuda.compiler.Graph
---@param first cuda.compiler.Value
---@param limit cuda.compiler.Value
---@param step cuda.compiler.Value
---@return cuda.compiler.Node runs whether there is a first round
---@return cuda.compiler.Node first
---@return cuda.compiler.Node limit
---@return cuda.compiler.Node step
---@return cuda.compiler.Node? count of the rounds after the first, unless the limit serves instead
function loops.start(graph, first, limit, step)
  first, limit = number(graph, first, "initial value"), number(graph, limit, "limit")
  step = number(graph, step, "step")
  operators.check_not_zero(graph, step, "'for' step is zero")

  local upward
  if first.type == types.integer and step.type == types.integer then
    upward = less_equal(graph, first, limit)
  else
    first, limit, step = operators.unify(graph, types.number, first, limit, step)
    upward = negation(graph, less(graph, limit, first))
  end
  local runs = by_direction(graph, step, upward, negation(graph, less(graph, first, limit)))
  if limit.type ~= first.type then
    limit = graph:expression(types.integer, "lua::for_limit($1, $2)", limit, step)
  end
  -- As in Lua's own loop, counting rules out overflow. It also lets the CUDA compiler unroll.
  local is_counted = first.type == types.integer and step.value ~= 1 and step.value ~= -1
  local count = is_counted and graph:add("for_count", types.integer, first, limit, step) or nil
  return runs, first, limit, step, count
end

---The loop's variable in one round: the counter, with what bounds it.
---@param graph cuda.compiler.Graph
---@param first cuda.compiler.Node
---@param counter cuda.compiler.Node
---@param limit cuda.compiler.Node
---@param step cuda.compiler.Node
---@return cuda.compiler.Node
function loops.counter(graph, first, counter, limit, step)
  if counter.type ~= types.integer then return counter end
  return graph:add("counter", types.integer, counter, first, limit, step)
end

---@param graph cuda.compiler.Graph
---@param counter cuda.compiler.Node
---@param limit cuda.compiler.Node
---@param step cuda.compiler.Node
---@param count cuda.compiler.Value what `start` or the last round gave
---@return cuda.compiler.Node continues
---@return cuda.compiler.Node counter for the next round
---@return cuda.compiler.Node? count for the next round
function loops.advance(graph, counter, limit, step, count)
  local following = operators.of["+"](graph, counter, step)
  if counter.type ~= types.integer then
    local upward = less_equal(graph, following, limit)
    return by_direction(graph, step, upward, less_equal(graph, limit, following)), following
  end
  if step.value == 1 then return less(graph, counter, limit), following end
  if step.value == -1 then return less(graph, limit, counter), following end
  local is_last = operators.of["=="](graph, count, graph:constant(0))
  return negation(graph, is_last), following, operators.of["-"](graph, count, graph:constant(1))
end

return loops
