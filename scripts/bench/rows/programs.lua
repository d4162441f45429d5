-- Whole programs beside CuPy and eager PyTorch (programs.py), as a user of each would write them.
-- Neither side records a graph or writes CUDA C++. Here elementwise steps are fused with `map`,
-- `assign` and `mapreduce`, and the n-body force is a Lua kernel. A sample runs a program from its
-- start, and the figure is the wall time of one step.

local cuda = require "cuda"
local measure = require "measure"

---@alias bench.Program fun(size: integer): fun(steps: integer), fun(steps: integer): boolean

---@type fun(x: number, y: number): number
local function times(x, y) return x * y end

---@type fun(x: number, scale: number, y: number): number
local function add_scaled(x, scale, y) return x + scale * y end

---@type fun(x: cuda.Buffer, y: cuda.Buffer): cuda.Buffer
local function dot(x, y) return cuda.mapreduce(times, { "sum", keepdims = true }, x, y) end

---Solves (4.5 u - its four neighbours) = b in float64, where the answer is x (1 - x) y (1 - y).
---@type bench.Program
local function conjugate_gradients(n)
  local bordered = cuda.zeros { n + 2, n + 2 }
  local function shifted(down, right)
    return bordered:slice(2 + down, n + 1 + down):slice(2 + right, n + 1 + right, 2)
  end
  local p, north, south = shifted(0, 0), shifted(-1, 0), shifted(1, 0)
  local west, east = shifted(0, -1), shifted(0, 1)
  local function stencil(centre, a, b, c, d) return 4.5 * centre - a - b - c - d end

  local ticks = cuda.range(1, n) / (n + 1)
  local exact = (ticks * (1 - ticks)):reshape { n, 1 } * (ticks * (1 - ticks))
  p:copy_from(exact)
  local b, u = cuda.map(stencil, p, north, south, west, east), cuda.empty { n, n }

  local function run(steps)
    local r = b:clone()
    u:fill(0)
    p:copy_from(b)
    local squares = dot(r, r)
    for _ = 1, steps do
      local q = cuda.map(stencil, p, north, south, west, east)
      local alpha = squares / dot(p, q)
      u:assign(add_scaled, u, alpha, p)
      r:assign(function(x, scale, y) return x - scale * y end, r, alpha, q)
      local next_squares = dot(r, r)
      p:assign(function(x, new, old, y) return x + new / old * y end, r, next_squares, squares, p)
      squares = next_squares
    end
  end
  return run, function() return (u - exact):abs():max() < 1e-9 end
end

---Equal float32 masses on a ring, which start at rest and fall inwards.
---@type bench.Program
local function nbody(count)
  local DT <const>, SOFTENING <const> = 1e-3, 0.01
  local ring = {}
  for i = 1, count do
    ring[i] = { math.cos(2 * math.pi * i / count), math.sin(2 * math.pi * i / count), 0 }
  end
  local start, masses = cuda.array(ring, "float32"), cuda.full(count, 1 / count, "float32")
  local positions, velocities = start:clone(), start:clone()

  local accelerate = cuda.kernel(function(x, v, mass)
    local i = cuda.global_index()
    if i > #x then return end
    local ax, ay, az = 0, 0, 0
    for j = 1, #x do
      local dx, dy, dz = x[j][1] - x[i][1], x[j][2] - x[i][2], x[j][3] - x[i][3]
      local nearness = cuda.rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
      local pull = mass[j] * nearness * nearness * nearness
      ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
    end
    v[i][1], v[i][2], v[i][3] = v[i][1] + DT * ax, v[i][2] + DT * ay, v[i][3] + DT * az
  end)

  local function run(steps)
    positions:copy_from(start)
    velocities:fill(0)
    for _ = 1, steps do
      accelerate:launch(count, positions, velocities, masses)
      positions:assign(add_scaled, positions, DT, velocities)
    end
  end

  -- The ring stays a ring, so one body tells the whole story.
  local function check(steps)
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
  return run, check
end

---Gradient descent on a float32 network of two square ReLU layers and a linear one, with biases.
---@type bench.Program
local function training(width)
  local batch, RATE = 2 * width, 0.01
  ---Fixed, irregular numbers from -scale to scale, the same as the peers make.
  local function pattern(rows, seed, scale)
    return cuda.map(function(k)
      return cuda.float32(((k * k + seed * k) % 65521 / 32760 - 1) * scale)
    end, cuda.range(1, rows * width)):reshape { rows, width }
  end
  local inputs, targets = pattern(batch, 1001, 1), pattern(batch, 2002, 1) + 1
  local initial, weights, biases = {}, {}, {}
  for i = 1, 3 do initial[i] = pattern(width, 1001 * (i + 2), width ^ -0.5) end

  local function forward()
    local layers = { inputs }
    for i = 1, 3 do
      local sums = layers[i]:matmul(weights[i])
      layers[i + 1] = i == 3 and sums + biases[i]
        or cuda.map(function(sum, bias) return math.max(sum + bias, 0) end, sums, biases[i])
    end
    return layers
  end

  local function run(steps)
    for i = 1, 3 do weights[i], biases[i] = initial[i]:clone(), cuda.zeros(width, "float32") end
    for _ = 1, steps do
      local layers = forward()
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
  end
  -- programs.py reaches these losses in float64.
  local expected = { [64] = 0.30741775, [2048] = 1.18811317 }
  return run, function()
    return math.abs(((forward()[4] - targets) ^ 2):mean() / expected[width] - 1) < 1e-4
  end
end

---Name, title, program, size, steps and target.
---@type [string, string, bench.Program, integer, integer, number][]
local CASES = {
  { "cg_small", "conjugate gradients, 64² (ours fused; peers' array math)",
    conjugate_gradients, 64, 100, 0.5 },
  { "cg_large", "conjugate gradients, 4096²", conjugate_gradients, 4096, 40, 1 },
  { "nbody_small", "n-body, 256 bodies (our Lua kernel; peers' broadcasting)",
    nbody, 256, 100, 0.5 },
  { "nbody_large", "n-body, 16384 bodies", nbody, 16384, 4, 1 },
  { "training_small", "training step, 3 layers of 64 (PyTorch's autograd; others by hand)",
    training, 64, 100, 0.5 },
  { "training_large", "training step, 3 layers of 2048", training, 2048, 10, 1 },
}

---@type bench.Row[]
local rows = {}
for index, case in ipairs(CASES) do
  local name, title, program, size, steps, target = table.unpack(case)
  rows[index] = {
    name = name, title = title, peers = { "cupy", "torch" }, target = target,
    setup = function()
      local run, check = program(size)
      return function()
        local seconds = measure.wall(steps, run)
        assert(check(steps), "wrong result")
        return seconds
      end
    end,
  }
end
return rows
