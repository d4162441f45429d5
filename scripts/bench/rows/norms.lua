-- Whole programs that reduce each line of a matrix and then use the result along that line. Plain
-- Lua checks some of the lines.

local program = require "program"

local EPSILON = 1e-5
local ROWS, COLUMNS = { axis = 2, keepdims = true }, { axis = 1, keepdims = true }

---@param values number[]
---@param fn fun(value: number): number
---@return number
local function mean_of(values, fn)
  local total = 0
  for _, value in ipairs(values) do total = total + fn(value) end
  return total / #values
end

---@type fun(side: integer): bench.Program
local function softmax(side)
  local x = program.pattern({ side, side }, 1001, 4)
  local y ---@type cuda.Buffer
  local function is_row_right(i)
    local row = x[i]:totable()
    local total = side * mean_of(row, math.exp)
    return program.matches(y[i], 1e-3 / side, function(j) return math.exp(row[j]) / total end)
  end
  return {
    step = function()
      local powers = (x - x:max(ROWS)):exp()
      y = powers / powers:sum(ROWS)
    end,
    is_right = function() return program.spot_check(side, is_row_right) end,
  }
end

---Gives each line a mean of 0 and a variance of 1, and then each column a gain and a bias.
---@param side integer
---@param along {axis: integer}
---@return bench.Program
local function standardise(side, along)
  local x = program.pattern({ side, side }, 1001, 4)
  local gain, bias = program.pattern({ side }, 2002), program.pattern({ side }, 3003)
  local gains, biases = gain:totable(), bias:totable()
  local y ---@type cuda.Buffer
  local function is_line_right(i)
    local line = x:select(3 - along.axis, i):totable()
    local mean = mean_of(line, function(value) return value end)
    local deviation = math.sqrt(mean_of(line, function(value) return (value - mean) ^ 2 end))
    return program.matches(y:select(3 - along.axis, i), 1e-4, function(j)
      local column = along == ROWS and j or i
      return (line[j] - mean) / deviation * gains[column] + biases[column]
    end)
  end
  return {
    step = function()
      local centred = x - x:mean(along)
      local variance = (centred * centred):mean(along)
      y = centred / (variance + EPSILON):sqrt() * gain + bias
    end,
    is_right = function() return program.spot_check(side, is_line_right) end,
  }
end

---A SiLU gate in float16, and an RMS norm that adds up in float32, as language models have them.
---@type fun(side: integer): bench.Program
local function gated_norm(side)
  local x = program.pattern({ side, side }, 1001):astype("float16")
  local gate = program.pattern({ side, side }, 2002, 4):astype("float16") ---@type cuda.Buffer
  local gain = program.pattern({ side }, 3003):astype("float16")
  local gains = gain:totable()
  local y ---@type cuda.Buffer
  local function is_row_right(i)
    local row = x[i]:totable()
    for j, g in ipairs(gate[i]:totable()) do row[j] = row[j] * g / (1 + math.exp(-g)) end
    local size = math.sqrt(mean_of(row, function(value) return value * value end))
    return program.matches(y[i], 2e-2, function(j) return row[j] / size * gains[j] end)
  end
  return {
    step = function()
      local gated = (x * gate / (1 + (-gate):exp())):astype("float32")
      y = (gated / ((gated * gated):mean(ROWS) + EPSILON):sqrt()):astype("float16") * gain
    end,
    is_right = function() return program.spot_check(side, is_row_right) end,
  }
end

---@type fun(side: integer): bench.Program
local function layer_norm(side) return standardise(side, ROWS) end

---@type fun(side: integer): bench.Program
local function batch_norm(side) return standardise(side, COLUMNS) end

local SMALL = { title = "64²", size = 64 }
local LARGE = { title = "8192²", size = 8192, bytes = 2 * 4 * 8192 * 8192 }

---@type bench.Row[]
local rows = {}
program.add_rows(rows, "softmax", "softmax of rows", softmax, SMALL, LARGE)
program.add_rows(rows, "layer_norm", "layer norm", layer_norm, SMALL, LARGE)
program.add_rows(rows, "batch_norm", "batch norm along axis 1", batch_norm, SMALL, LARGE)
program.add_rows(rows, "gated_norm", "gated RMS norm in float16", gated_norm, SMALL,
  { title = "8192²", size = 8192, bytes = 3 * 2 * 8192 * 8192 })
return rows
