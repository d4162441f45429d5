-- Whole programs on grids: the heat equation in one to three dimensions, and conjugate gradients.

local cuda = require "cuda"
local program = require "program"

local DIFFUSION = 0.1
local MID, LOW, HIGH = { 2, -2 }, { 1, -3 }, { 3, -1 }

---Heat that starts as a sine wave along each axis keeps that form, and fades by a known factor.
---@param side integer
---@param rank integer
---@param update fun(u: cuda.Buffer) writes the interior's next values
---@return bench.Program
local function heat(side, rank, update)
  local angle = math.pi * (side // 10) / (side - 1)
  local wave = (cuda.range(0, side - 1) * angle):sin():astype("float32")
  local initial, shape = wave, { side }
  for _ = 2, rank do
    table.insert(shape, 1)
    initial = initial * wave:reshape(shape)
  end
  local u, fading = initial:clone(), 1 - 4 * DIFFUSION * rank * math.sin(angle / 2) ^ 2
  return {
    start = function() u:copy_from(initial) end,
    step = function() update(u) end,
    is_right = function(steps) return (u - fading ^ steps * initial):abs():max() < 1e-4 end,
  }
end

---@type fun(side: integer): bench.Program
local function heat_1d(side)
  return heat(side, 1, function(u)
    local centre = u[{ MID }]
    u[{ MID }] = centre + DIFFUSION * (u[{ LOW }] + u[{ HIGH }] - 2 * centre)
  end)
end

---@type fun(side: integer): bench.Program
local function heat_2d(side)
  return heat(side, 2, function(u)
    local centre = u[{ MID, MID }]
    local around = u[{ LOW, MID }] + u[{ HIGH, MID }] + u[{ MID, LOW }] + u[{ MID, HIGH }]
    u[{ MID, MID }] = centre + DIFFUSION * (around - 4 * centre)
  end)
end

---@type fun(side: integer): bench.Program
local function heat_3d(side)
  return heat(side, 3, function(u)
    local centre = u[{ MID, MID, MID }]
    local around = u[{ LOW, MID, MID }] + u[{ HIGH, MID, MID }] + u[{ MID, LOW, MID }]
      + u[{ MID, HIGH, MID }] + u[{ MID, MID, LOW }] + u[{ MID, MID, HIGH }]
    u[{ MID, MID, MID }] = centre + DIFFUSION * (around - 6 * centre)
  end)
end

---Solves (4.5 u - its four neighbours) = b in float64, where the answer is x (1 - x) y (1 - y).
---@type fun(n: integer): bench.Program
local function conjugate_gradients(n)
  local function dot(x, y) return (x * y):sum { keepdims = true } end
  local function apply(grid)
    return 4.5 * grid[{ MID, MID }] - grid[{ LOW, MID }] - grid[{ HIGH, MID }]
      - grid[{ MID, LOW }] - grid[{ MID, HIGH }]
  end

  local ticks = cuda.range(0, n + 1) / (n + 1)
  local bordered = ((ticks * (1 - ticks)):reshape { n + 2, 1 } * (ticks * (1 - ticks))):clone()
  local p = bordered[{ MID, MID }]
  local exact, b = p:clone(), apply(bordered)
  local u, r, squares ---@type cuda.Buffer, cuda.Buffer, cuda.Buffer
  return {
    start = function()
      u, r, squares = cuda.zeros { n, n }, b:clone(), dot(b, b)
      p:copy_from(b)
    end,
    step = function()
      local q = apply(bordered)
      local alpha = squares / dot(p, q)
      u, r = u + alpha * p, r - alpha * q
      local next_squares = dot(r, r)
      p:copy_from(r + next_squares / squares * p)
      squares = next_squares
    end,
    is_right = function() return (u - exact):abs():max() < 1e-9 end,
  }
end

---@type bench.Row[]
local rows = {}
program.add_rows(rows, "heat_1d", "3-point stencil", heat_1d,
  { title = "4096", size = 4096 },
  { title = "2^26", size = 1 << 26, bytes = 2 * 4 << 26 })
program.add_rows(rows, "heat_2d", "5-point stencil", heat_2d,
  { title = "64²", size = 64 },
  { title = "8192²", size = 8192, bytes = 2 * 4 * 8192 * 8192 })
program.add_rows(rows, "heat_3d", "7-point stencil", heat_3d,
  { title = "16³", size = 16 },
  { title = "400³", size = 400, bytes = 2 * 4 * 400 * 400 * 400 })
program.add_rows(rows, "conjugate_gradients", "conjugate gradients", conjugate_gradients,
  { title = "64²", size = 64 },
  { title = "4096²", size = 4096, steps = 20, bytes = 6 * 8 * 4096 * 4096 })
return rows
