-- A program while it is being written. Each expression is also run, unfused, so that the library
-- itself tells the shapes, dtypes and strides, and the generator needs no rules for them.

local world = require "spec.fusing.world"

---A line, or a block of statements.
---@alias fusing.Statement string|{ open: string, close: string, [integer]: fusing.Statement }

---An expression with no effects, and its value. One that is a variable knows where it was made.
---@class fusing.Term
---@field code string
---@field buffer cuda.Buffer
---@field block? table
---@field graph? table

---@class fusing.Draft
---@field globals table
---@field block table the list that takes the next statement
---@field graph? table the block that is being recorded
---@field in_loop? boolean
---@field variables fusing.Term[] that have not been dropped
---@field lengths integer[] the shape that most inputs have, or broadcast to
---@field count integer of names given out
local Draft = {}
Draft.__index = Draft

---@generic T
---@param list T[]
---@return T
function Draft.pick(list) return list[math.random(#list)] end

---@param share number
---@return boolean
function Draft.chance(share) return math.random() < share end

---@param integers integer[]
---@return string
function Draft.list(integers) return "{" .. table.concat(integers, ", ") .. "}" end

---Calls choices, each a weight and a function, until one is possible and so returns something.
---@param choices [number, function][]
---@return any
function Draft.choose(choices, ...)
  local total = 0
  for _, choice in ipairs(choices) do total = total + choice[1] end
  while true do
    local left = math.random() * total
    for _, choice in ipairs(choices) do
      left = left - choice[1]
      if left < 0 then
        local result = choice[2](...)
        if result then return result end
        break
      end
    end
  end
end

---@return integer[]
local function random_lengths()
  local lengths, size = {}, 1
  for _ = 1, Draft.pick { 1, 2, 2, 2, 3 } do
    local most = math.min(Draft.pick { 8, 8, 8, 8, 40, 300, 5000 }, world.LIMIT // size)
    local length = Draft.chance(0.25) and 1 << math.random(0, math.floor(math.log(most, 2)))
      or math.random(most)
    table.insert(lengths, math.random(#lengths + 1), length)
    size = size * length
  end
  return lengths
end

---@param globals table
---@return fusing.Draft
function Draft.new(globals)
  globals.round = 1
  local draft = { globals = globals, block = {}, variables = {}, count = 0 }
  draft.lengths = random_lengths()
  return setmetatable(draft, Draft)
end

---@param prefix string
---@return string
function Draft:new_name(prefix)
  self.count = self.count + 1
  return prefix .. self.count
end

---@param template string in which $1, $2... are the terms
---@param terms fusing.Term[]
---@return string
local function spell(template, terms)
  return (template:gsub("%$(%d)", function(digit) return terms[tonumber(digit)].code end))
end

---Adds a statement, and does not run it.
---@param template string
---@param ... fusing.Term
---@return true
function Draft:emit(template, ...)
  table.insert(self.block, spell(template, { ... }))
  return true
end

---Runs an expression, and adds no statement.
---@param template string
---@param ... fusing.Term
---@return fusing.Term
function Draft:term(template, ...)
  local terms, buffers = { ... }, {}
  for i, term in ipairs(terms) do buffers[i] = term.buffer end
  local source = "local operands = ... return " .. template:gsub("%$(%d)", "operands[%1]")
  local buffer = assert(load(source, "=" .. template, "t", self.globals))(buffers)
  return { code = spell(template, terms), buffer = buffer }
end

---A variable that the caller sets.
---@param buffer cuda.Buffer
---@return fusing.Term
function Draft:declare(buffer)
  local variable =
    { code = self:new_name("x"), buffer = buffer, block = self.block, graph = self.graph }
  table.insert(self.variables, variable)
  return variable
end

---@param term fusing.Term
---@return fusing.Term variable
function Draft:keep(term)
  if term.block then return term end
  local variable = self:declare(term.buffer)
  self:emit("$1 = $2", variable, term)
  return variable
end

---@param shape integer[]
---@param dtype string
---@return fusing.Term variable
function Draft:input(shape, dtype)
  local start = math.random(0, world.TAME - 1) + (Draft.chance(0.1) and world.TAME or 0)
  local memory = not self.graph and Draft.chance(0.12) and Draft.pick { "pinned", "managed" }
  return self:keep(self:term(("numbers(%s, %q, %d%s)"):format(Draft.list(shape), dtype, start,
    memory and (", %q"):format(memory) or "")))
end

---@param buffer cuda.Buffer
---@return boolean
function Draft.is_open(buffer)
  return (pcall(function() return buffer.size end))
end

---An open variable that suits, if there is one; more often a recent one.
---@param suits? fun(buffer: cuda.Buffer, variable: fusing.Term): any
---@return fusing.Term?
function Draft:find(suits)
  local found = {}
  for _, variable in ipairs(self.variables) do
    if Draft.is_open(variable.buffer) and (not suits or suits(variable.buffer, variable)) then
      table.insert(found, variable)
    end
  end
  return found[#found - math.floor(#found * math.random() ^ 2)]
end

---Adds a block, whose statements `fill` writes.
---@param block table
---@param fill function
---@return true
function Draft:within(block, fill)
  local outer = self.block
  table.insert(outer, block)
  self.block = block
  fill()
  self.block = outer
  return true
end

return Draft
