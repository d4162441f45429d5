-- Groups a function's statements in blocks: runs that are entered only at the top and left only by
-- their last statement.

local bytecode = require "cuda.compiler.read.bytecode"
local restate = require "cuda.compiler.read.restate"

---@class cuda.compiler.SourceBlock
---@field position number that of its first instruction
---@field names table<integer, string> the locals in scope at its top, by register
---@field [integer] cuda.compiler.Statement

---@class cuda.compiler.Code
---@field blocks table<number, cuda.compiler.SourceBlock> by position; the first is at 1
---@field parameter_count integer
---@field register_count integer

---@param statement cuda.compiler.Statement
---@return boolean
local function leaves_block(statement)
  return statement.to ~= nil or statement.kind == "return" or statement.kind == "refuse"
end

---@param prototype cuda.compiler.Prototype
---@param position number
---@return table<integer, string>
local function names_at(prototype, position)
  local names = {}
  for _, variable in ipairs(prototype.locals) do
    if variable.first <= position and position <= variable.last then
      names[variable.register] = variable.name
    end
  end
  return names
end

---Adds "name" statements, by which generated code keeps the names of the Lua variables.
---@param prototype cuda.compiler.Prototype
---@param statements table<number, cuda.compiler.Statement[]>
local function name_locals(prototype, statements)
  for _, variable in ipairs(prototype.locals) do
    ---@param position integer
    ---@param index integer
    local function name(position, index)
      local line = prototype.instructions[position].line
      table.insert(statements[position], index,
        { kind = "name", target = variable.register, name = variable.name, line = line })
    end
    for position = variable.first, math.min(variable.last, #prototype.instructions) do
      local list = statements[position]
      local last = list[#list]
      if last and last.target == variable.register and not leaves_block(last) then
        last.sets_local = true
        name(position, #list + 1)
      end
      if position == variable.first then name(position, 1) end
    end
  end
end

---@param prototype cuda.compiler.Prototype
---@return cuda.compiler.Code
return function(prototype)
  local statements, is_target = restate(prototype)
  name_locals(prototype, statements)
  local blocks = {}
  for start in pairs(is_target) do
    local block, position = { position = start, names = names_at(prototype, start) }, start
    repeat
      local list = statements[position] or bytecode.refuse("a jump leaves the function")
      table.move(list, 1, #list, #block + 1, block)
      local ended = #block > 0 and leaves_block(block[#block])
      if not ended and is_target[position + 1] then
        local line = prototype.instructions[position].line
        block[#block + 1], ended = { kind = "jump", to = position + 1, line = line }, true
      end
      position = position + 1
    until ended
    blocks[start] = block
  end
  return {
    blocks = blocks,
    parameter_count = prototype.parameter_count,
    register_count = prototype.register_count,
  }
end
