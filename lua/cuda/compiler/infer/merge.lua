-- What a variable holds where paths meet. Nodes meet in a phi, and compound values part by part.
--
-- A loop's top is compiled before its body, and so before what the body sends back is known. The
-- first guess is that nothing changes. When an edge that arrives late proves a guess wrong, the
-- block's `lessons` record the value that it brought, and inference makes another pass, which
-- leaves room for a value like it. Types only ever widen, so the passes end.

local SSA = require "cuda.compiler.ssa"
local arrays = require "cuda.compiler.infer.arrays"
local mixed = require "cuda.compiler.infer.mixed"
local optionals = require "cuda.compiler.infer.optionals"
local types = require "cuda.compiler.types"

local merge = {}

---By variable, or part of one: samples of the values that late edges bring. They belong to an
---earlier pass, so only their kinds and types mean anything.
---@alias cuda.compiler.Lessons table<any, cuda.compiler.Value[]>

---A kind of value that exists only in the compiler, and is made of other values. To add one, give
---it these functions and list it in COMPOUNDS.
---
---A layout is what the kind's values must have in common to share a variable, such as an array's
---dtype and rank. It is anything but nil, and equal layouts are `==`.
---@class cuda.compiler.Compound
---@field kind string that of its values
---@field layout fun(values: cuda.compiler.Value[]): any the narrowest that holds all the values,
---which may be of other kinds; nil if there is none, or if they need none
---@field split fun(ssa: cuda.compiler.SSA, value: cuda.compiler.Value, layout: any): table the
---list of a value's parts in that layout, which may be compound too; it can add nodes
---@field join fun(parts: cuda.compiler.Value[], layout: any): cuda.compiler.Value
---@field describe fun(value: cuda.compiler.Value): string enough to tell two layouts apart

---@type cuda.compiler.Compound[]
local COMPOUNDS = { arrays.compound, optionals.compound, mixed.compound }

---@param values cuda.compiler.Value[]
---@return cuda.compiler.Compound?
---@return any layout
local function find_compound(values)
  for _, compound in ipairs(COMPOUNDS) do
    local layout = compound.layout(values)
    if layout ~= nil then return compound, layout end
  end
end

---@param values cuda.compiler.Value[]
---@return cuda.compiler.Type? type that of a phi, if they are nodes and one can hold them all
local function find_type(values)
  local type = values[1].type
  for _, value in ipairs(values) do
    type = type and SSA.is_node(value) and types.join(type, value.type) or nil
  end
  return type
end

---@param values cuda.compiler.Value[]
---@return boolean
local function are_same(values)
  for _, value in ipairs(values) do
    if value ~= values[1] and (value.kind ~= "nil" or values[1].kind ~= "nil") then return false end
  end
  return true
end

---@param value cuda.compiler.Value
---@return string
local function describe(value)
  for _, compound in ipairs(COMPOUNDS) do
    if compound.kind == value.kind then return compound.describe(value) end
  end
  return SSA.describe(value)
end

---Stands for values that no one type holds. That is an error only if the variable is read again.
---@param values cuda.compiler.Value[]
---@return cuda.compiler.Value
local function unusable(values)
  local first, other = values[1], nil
  for _, value in ipairs(values) do
    if value.kind == "unusable" then return value end
    local pair = { first, value }
    other = other or not (are_same(pair) or find_type(pair) or find_compound(pair)) and value
  end
  local one, another = describe(first), describe(other or values[#values])
  if one == another then another = "a different one" end
  return { kind = "unusable", first = one, second = another }
end

---@param variable any
---@param compound cuda.compiler.Compound
---@param index integer
---@return string
local function part_of(variable, compound, index)
  return variable .. "/" .. compound.kind .. index
end

---@param ssa cuda.compiler.SSA
---@param lessons cuda.compiler.Lessons
---@param variable any
---@param values cuda.compiler.Value[]
---@param name? string
---@param compound cuda.compiler.Compound
---@param layout any
---@return cuda.compiler.Value
local function merge_parts(ssa, lessons, variable, values, name, compound, layout)
  local block, incoming, parts = assert(ssa.block), {}, {}
  for entry, value in ipairs(values) do
    ssa.block = block.entries[entry].from
    incoming[entry] = compound.split(ssa, value, layout)
  end
  ssa.block = block
  for index in ipairs(incoming[1]) do
    local choices = {}
    for entry, list in ipairs(incoming) do choices[entry] = list[index] end
    parts[index] = merge.values(ssa, lessons, part_of(variable, compound, index), choices, name)
    if parts[index].kind == "unusable" then return parts[index] end
  end
  local merged = compound.join(parts, layout)
  merged.layout = layout
  return merged
end

---@param values cuda.compiler.Value[]
---@param samples? cuda.compiler.Value[]
---@return cuda.compiler.Value[]
local function with_samples(values, samples)
  if not samples then return values end
  return table.move(samples, 1, #samples, #values + 1, { table.unpack(values) })
end

---The value of a variable at the top of the current block.
---@param ssa cuda.compiler.SSA
---@param lessons cuda.compiler.Lessons
---@param variable any
---@param values cuda.compiler.Value[] one from each of the block's entries so far
---@param name? string
---@return cuda.compiler.Value
function merge.values(ssa, lessons, variable, values, name)
  local samples = lessons[variable]
  local is_fixed = not samples and are_same(values)
  if is_fixed and (next(lessons) == nil or SSA.is_node(values[1])) then return values[1] end

  local all = with_samples(values, samples)
  local compound, layout = find_compound(all)
  if compound then return merge_parts(ssa, lessons, variable, values, name, compound, layout) end
  if is_fixed then return values[1] end

  local type = find_type(all)
  if not type then return unusable(all) end
  local phi = { kind = "node", op = "phi", type = type, block = ssa.block, lessons = lessons,
    variable = variable, name = name, table.unpack(values) }
  table.insert(ssa.block.phis, phi)
  return phi
end

---Has the next pass leave room in a variable for values like these.
---@param lessons cuda.compiler.Lessons
---@param variable any
---@param samples cuda.compiler.Value[]
function merge.learn(lessons, variable, samples)
  lessons[variable] = with_samples(samples, lessons[variable])
end

---Adds the value that a late edge brings, from the current block to one that is already compiled.
---@param ssa cuda.compiler.SSA
---@param block cuda.compiler.Block
---@param lessons cuda.compiler.Lessons
---@param variable any
---@param assumed cuda.compiler.Value what merge.values gave
---@param value cuda.compiler.Value
---@return boolean fits false if the block must be compiled again
function merge.late_value(ssa, block, lessons, variable, assumed, value)
  if assumed.kind == "unusable" then return true end
  local pair = { assumed, value }
  local compound, layout = find_compound(with_samples(pair, lessons[variable]))
  local fits
  if compound then
    fits = assumed.kind == compound.kind and (assumed == value or assumed.layout == layout)
  elseif assumed.block == block and assumed.variable == variable then
    table.insert(assumed, value)
    fits = find_type(pair) == assumed.type
  else
    fits = are_same(pair)
  end
  if not fits then merge.learn(lessons, variable, pair) end
  if not compound then return fits end

  local parts = compound.split(ssa, value, layout)
  for index, part in ipairs(compound.split(ssa, assumed, layout)) do
    local inner = part_of(variable, compound, index)
    fits = merge.late_value(ssa, block, lessons, inner, part, parts[index]) and fits
  end
  return fits
end

return merge
