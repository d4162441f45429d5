-- Random indices of every kind, each with its spelling in NumPy. They are drawn with math.random.

local cuda = require "cuda"
local numpy = require "spec.numpy"

---@class spec.Index
---@field key any for Lua
---@field code string for NumPy
---@field variables table<string, cuda.Buffer> that the code names

local function chance(share) return math.random() < share end

---A position as a script may write it.
local function spell(position, length) return chance(0.3) and position - length - 1 or position end

---NumPy's slice comes from what a `for` loop visits.
local function range(length)
  if chance(0.25) then return {}, ":" end
  if length == 0 then return { 1, -1 }, ":" end
  local first, last = math.random(length), math.random(length)
  local step = ({ 1, 1, 2, 3, 7 })[math.random(5)] * (chance(0.4) and -1 or 1)
  if chance(0.9) and (last - first) * step < 0 then first, last = last, first end
  local final
  for position = first, last, step do final = position end
  local stop = final and final - 1 + (step > 0 and 1 or -1)
  return { spell(first, length), spell(last, length), (step ~= 1 or chance(0.2)) and step or nil },
    final and ("%d:%s:%d"):format(first - 1, stop < 0 and "" or stop, step) or "0:0"
end

---@param common integer[]
---@return integer[] a shape that broadcasts to it
local function narrowed(common)
  local shape = {}
  for axis = chance(0.3) and math.random(#common + 1) or 1, #common do
    shape[#shape + 1] = chance(0.25) and 1 or common[axis]
  end
  return shape
end

local function filled(dtype, shape, expression, variables)
  variables.shape, variables.seed = shape, math.random(1 << 31)
  local drawn = numpy.eval(("random = np.random.default_rng(seed)\nnp.asarray(%s).astype('%s')")
    :format(expression, dtype), variables)
  return numpy.sample_view(dtype, shape):copy_from(drawn)
end

---@param shape integer[] of the indexed buffer
---@param dtype string of positions
---@param picking number how likely an item is to be a buffer
---@return spec.Index
local function draw(shape, dtype, picking)
  local items, codes, variables = {}, {}, {}
  local function add(item, code)
    if type(item) == "userdata" and code:find("%$") then
      local name = "item" .. #items
      variables[name], code = item, code:gsub("%$", name)
    end
    items[#items + 1], codes[#codes + 1] = item, code
  end

  local common = {}
  for axis = 1, math.random(2) do common[axis] = chance(0.05) and 0 or math.random(5) end
  local axis, has_rest, pickers = 1, false, 0
  while has_rest and axis <= #shape or not has_rest and chance(axis <= #shape and 0.9 or 0.2) do
    local length, picks = shape[axis], pickers < 3 and chance(picking)
    if chance(0.12) then
      add(cuda.new_axis, "None")
    elseif not has_rest and chance(0.15) then
      add(cuda.rest, "...")
      has_rest, axis = true, math.random(axis, #shape + 1)
    elseif picks and chance(0.4) then
      local rank = chance(0.1) and 0 or math.min(math.random(3 - pickers), #shape - axis + 1)
      -- Beside other buffers, only some numbers of true elements broadcast.
      add(filled("bool", { table.unpack(shape, axis, axis + rank - 1) },
        "random.permutation(int(np.prod(shape))).reshape(shape) < count",
        { count = chance(0.6) and common[#common] or math.random(0, 9) }), "$")
      axis, pickers = axis + rank, pickers + math.max(rank, 1)
    elseif length then
      if picks and length > 0 then
        add(filled(dtype, narrowed(common), "random.integers(1, length + 1, shape)",
          { length = length }), "np.asarray($.astype(int) - 1)")
        pickers = pickers + 1
      elseif length > 0 and chance(0.3) then
        local position = math.random(length)
        add(spell(position, length), tostring(position - 1))
      else
        add(range(length))
      end
      axis = axis + 1
    end
  end
  local is_bare = #items == 1 and type(items[1]) == "userdata" and chance(0.7)
  return {
    key = is_bare and items[1] or items,
    code = #codes == 0 and "()" or table.concat(codes, ", ") .. ",",
    variables = variables,
  }
end

return { draw = draw, narrowed = narrowed }
