-- Whole programs with plain operators, beside the same ones fused by hand with `map`, `assign`,
-- `mapreduce` or a Lua kernel. A sample runs a program from its start, and the figure is the wall
-- time of one step.

local cuda = require "cuda"
local measure = require "measure"

---@class bench.TwoWays
---@field start fun()
---@field plain fun() one step
---@field fused fun() the same step
---@field is_right fun(steps: integer): boolean

---@type fun(x: number, y: number): number
local function times(x, y) return x * y end

---@type fun(x: number, scale: number, y: number): number
local function add_scaled(x, scale, y) return x + scale * y end

---@type fun(x: cuda.Buffer, y: cuda.Buffer): cuda.Buffer
local function dot(x, y) return (x * y):sum { keepdims = true } end

---@type fun(x: cuda.Buffer, y: cuda.Buffer): cuda.Buffer
local function fused_dot(x, y) return cuda.mapreduce(times, { "sum", keepdims = true }, x, y) end

---Solves (4.5 u - its four neighbours) = b in float64, where the answer is x (1 - x) y (1 - y).
---@type fun(n: integer): bench.TwoWays
local function conjugate_gradients(n)
  local bordered = cuda.zeros { n + 2, n + 2 }
  local mid, low, high = { 2, -2 }, { 1, -3 }, { 3, -1 }
  local p, north, south = bordered[{ mid, mid }], bordered[{ low, mid }], bordered[{ high, mid }]
  local west, east = bordered[{ mid, low }], bordered[{ mid, high }]
  local function stencil(centre, a, b, c, d) return 4.5 * centre - a - b - c - d end

  local ticks = cuda.range(1, n) / (n + 1)
  local exact = (ticks * (1 - ticks)):reshape { n, 1 } * (ticks * (1 - ticks))
  p:copy_from(exact)
  local b = stencil(p, north, south, west, east)
  local program = {}
  local u, r, squares ---@type cuda.Buffer, cuda.Buffer, cuda.Buffer

  function program.start()
    u, r, squares = cuda.zeros { n, n }, b:clone(), dot(b, b)
    p:copy_from(b)
  end

  function program.plain()
    local q = stencil(p, north, south, west, east)
    local alpha = squares / dot(p, q)
    u, r = u + alpha * p, r - alpha * q
    local next_squares = dot(r, r)
    p:copy_from(r + next_squares / squares * p)
    squares = next_squares
  end

  function program.fused()
    local q = cuda.map(stencil, p, north, south, west, east)
    local alpha = squares / fused_dot(p, q)
    u:assign(add_scaled, u, alpha, p)
    r:assign(function(x, scale, y) return x - scale * y end, r, alpha, q)
    local next_squares = fused_dot(r, r)
    p:assign(function(x, new, old, y) return x + new / old * y end, r, next_squares, squares, p)
    squares = next_squares
  end

  function program.is_right() return (u - exact):abs():max() < 1e-9 end
  return program
end

---Equal float32 masses on a ring, which start at rest and fall inwards.
---@type fun(count: integer): bench.TwoWays
local function nbody(count)
  local DT <const>, SOFTENING <const> = 1e-3, 0.01
  local ring = {}
  for i = 1, count do
    ring[i] = { math.cos(2 * math.pi * i / count), math.sin(2 * math.pi * i / count), 0 }
  end
  local start = cuda.array(ring, "float32"):transpose():clone()
  local masses = cuda.full(count, 1 / count, "float32")
  local program = {}
  local positions, velocities ---@type cuda.Buffer, cuda.Buffer

  function program.start()
    positions, velocities = start:clone(), cuda.zeros(start.shape, "float32")
  end

  function program.plain()
    local apart = positions:reshape { 3, 1, count } - positions:reshape { 3, count, 1 }
    local pull = masses * ((apart * apart):sum { axis = 1 } + SOFTENING) ^ -1.5
    velocities = velocities + DT * (pull * apart):sum { axis = 3 }
    positions = positions + DT * velocities
  end

  local accelerate = cuda.kernel(function(x, v, mass)
    local i = cuda.global_index()
    local ax, ay, az = 0, 0, 0
    for j = 1, #mass do
      local dx, dy, dz = x[1][j] - x[1][i], x[2][j] - x[2][i], x[3][j] - x[3][i]
      local nearness = cuda.rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
      local pull = mass[j] * nearness * nearness * nearness
      ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
    end
    v[1][i], v[2][i], v[3][i] = v[1][i] + DT * ax, v[2][i] + DT * ay, v[3][i] + DT * az
  end)

  function program.fused()
    accelerate:launch(count, positions, velocities, masses)
    positions:assign(add_scaled, positions, DT, velocities)
  end

  -- The ring stays a ring, so one body tells the whole story.
  function program.is_right(steps)
    local radius, speed = 1, 0
    for _ = 1, steps do
      for _, other in ipairs(ring) do
        local gap = radius * (1 - other[1])
        speed = speed - DT / count * gap * (2 * radius * gap + SOFTENING) ^ -1.5
      end
      radius = radius + DT * speed
    end
    return (velocities / speed - start):abs():max() < 1e-2
  end
  return program
end

---Gradient descent on a float32 network of two square ReLU layers and a linear one, with biases.
---@type fun(width: integer): bench.TwoWays
local function training(width)
  local batch, RATE = 2 * width, 0.01
  ---Fixed, irregular numbers from -scale to scale.
  local function pattern(rows, seed, scale)
    return cuda.map(function(k)
      return cuda.float32(((k * k + seed * k) % 65521 / 32760 - 1) * scale)
    end, cuda.range(1, rows * width)):reshape { rows, width }
  end
  local inputs, targets = pattern(batch, 1001, 1), pattern(batch, 2002, 1) + 1
  local initial, weights, biases = {}, {}, {}
  for i = 1, 3 do initial[i] = pattern(width, 1001 * (i + 2), width ^ -0.5) end

  local function plain_relu(sums, bias) return cuda.maximum(sums + bias, 0) end
  local function fused_relu(sums, bias)
    return cuda.map(function(sum, offset) return math.max(sum + offset, 0) end, sums, bias)
  end
  local function forward(relu)
    local layers = { inputs }
    for i = 1, 3 do
      local sums = layers[i]:matmul(weights[i])
      layers[i + 1] = i == 3 and sums + biases[i] or relu(sums, biases[i])
    end
    return layers
  end

  local program = {}

  function program.start()
    for i = 1, 3 do weights[i], biases[i] = initial[i]:clone(), cuda.zeros(width, "float32") end
  end

  function program.plain()
    local layers = forward(plain_relu)
    local slope = (layers[4] - targets) * (RATE / batch)
    for i = 3, 1, -1 do
      local earlier = i > 1 and slope:matmul(weights[i]:transpose()) * layers[i]:gt(0)
      weights[i] = weights[i] - layers[i]:transpose():matmul(slope)
      biases[i] = biases[i] - slope:sum { axis = 1 }
      slope = earlier
    end
  end

  function program.fused()
    local layers = forward(fused_relu)
    local slope = layers[4] - targets
    for i = 3, 1, -1 do
      local earlier = i > 1 and cuda.map(function(s, out) return out > 0 and s or 0 end,
        slope:matmul(weights[i]:transpose()), layers[i])
      local gradient = layers[i]:transpose():matmul(slope)
      weights[i]:assign(add_scaled, weights[i], -RATE / batch, gradient)
      biases[i]:assign(add_scaled, biases[i], -RATE / batch, slope:sum { axis = 1 })
      slope = earlier
    end
  end

  -- NumPy reaches these losses in float64.
  local expected = { [64] = 0.30741775, [2048] = 1.18811317 }
  function program.is_right()
    return math.abs(((forward(plain_relu)[4] - targets) ^ 2):mean() / expected[width] - 1) < 1e-4
  end
  return program
end

---Name, title, program, size and steps.
---@type [string, string, (fun(size: integer): bench.TwoWays), integer, integer][]
local CASES = {
  { "cg_small", "conjugate gradients, 64²", conjugate_gradients, 64, 100 },
  { "cg_large", "conjugate gradients, 4096²", conjugate_gradients, 4096, 40 },
  { "nbody_small", "n-body, 256 bodies", nbody, 256, 100 },
  { "nbody_large", "n-body, 16384 bodies", nbody, 16384, 4 },
  { "training_small", "training step, 3 layers of 64", training, 64, 100 },
  { "training_large", "training step, 3 layers of 2048", training, 2048, 10 },
}

---@type bench.Row[]
local rows = {}
for index, case in ipairs(CASES) do
  local name, title, make, size, steps = table.unpack(case)
  local function setup(style)
    local program = make(size)
    return measure.warmed_up(function()
      local seconds = measure.wall(steps, function()
        program.start()
        for _ = 1, steps do program[style]() end
      end)
      assert(program.is_right(steps), "wrong result")
      return seconds
    end)
  end
  rows[index] = {
    name = name, title = title .. ", with plain operators", target = 1.15, rounds = 5,
    cpu = name:find("small") ~= nil,
    setup = function() return setup("plain") end,
    rivals = { ["fused by hand"] = function() return setup("fused") end },
  }
end
return rows
