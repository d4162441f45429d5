-- cuda.graph, and its guard against `x = x + p`: a replay would read the old `x` every time.

local native = require "cuda.native"

local M = {}

-- The search for buffers covers all the upvalues that `fn` can reach through functions. Tables,
-- the globals among them, are searched only this deep and this far.
local MAX_TABLE_DEPTH, MAX_TABLE_ENTRIES, MAX_ENTRIES = 2, 1000, 20000

---A variable that holds a buffer before the recording.
---@class cuda.graph.Binding
---@field name string
---@field buffer cuda.Buffer
---@field held cuda.Buffer keeps the buffer's memory known, even if `fn` closes it
---@field read fun(): any

---@param fn function
---@param bindings cuda.graph.Binding[] receives them
local function find_bindings(fn, bindings)
  local queue, depths, budget = { fn }, { [fn] = 0 }, MAX_ENTRIES

  ---@param getter fun(owner: any, key: any): any
  local function visit(name, getter, owner, key, depth)
    local value = getter(owner, key)
    local held = native.hold(value)
    if held then
      local function read()
        return getter(owner, key)
      end
      bindings[#bindings + 1] = { name = name, buffer = value, held = held, read = read }
    elseif (type(value) == "function" or type(value) == "table") and not depths[value] then
      queue[#queue + 1], depths[value] = value, depth
    end
  end

  local function upvalue(owner, index)
    return (select(2, debug.getupvalue(owner, index)))
  end

  for _, owner in ipairs(queue) do
    local depth = depths[owner]
    if type(owner) == "function" then
      for index = 1, debug.getinfo(owner, "u").nups do
        visit(debug.getupvalue(owner, index), upvalue, owner, index, depth)
      end
    elseif depth < MAX_TABLE_DEPTH then
      local stop = math.max(budget - MAX_TABLE_ENTRIES, 0)
      for key in next, owner do
        if budget == stop then
          break
        end
        budget = budget - 1
        visit(type(key) == "string" and key or "an entry of a table", rawget, owner, key, depth + 1)
      end
    end
  end
end

local BINDINGS = {
  ---@param bindings cuda.graph.Binding[]
  __close = function(bindings)
    for _, binding in ipairs(bindings) do
      binding.held:close()
    end
  end,
}

---@param bindings cuda.graph.Binding[]
---@param graph cuda.Graph
---@return cuda.Graph, any ...
local function check_bindings(bindings, graph, ...)
  for _, binding in ipairs(bindings) do
    local now = binding.read()
    local replaced = now ~= binding.buffer and native.is_buffer(now)
    if replaced and native.graph_reads(graph, binding.held) and now.ptr ~= binding.held.ptr then
      graph:close()
      native.raise(
        ("the recorded function rebinds '%s', so every replay would read its old buffer; "):format(
          binding.name
        )
          .. ("write in place with %s:assign(...)"):format(binding.name:match("^[%w_]+$") or "x")
      )
    end
  end
  return graph, ...
end

---@param fn function
---@return cuda.Graph, any ...
function M.graph(fn)
  if type(fn) ~= "function" then
    native.raise(
      ("bad argument #1 to 'graph' (function expected, got %s)"):format(native.describe(fn))
    )
  end
  local bindings <close> = setmetatable({}, BINDINGS)
  find_bindings(fn, bindings)
  return check_bindings(bindings, native.record(fn))
end

return M
