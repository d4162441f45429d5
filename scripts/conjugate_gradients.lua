-- Solves Poisson's equation on a square by conjugate gradients. An iteration is a few small
-- kernels, so it pays to record some iterations as a graph, and replay them with one call.

local cuda = require "cuda"

local n = cuda.device().is_cpu and 40 or 512
local BATCH, TOLERANCE = 10, 1e-10

-- On this grid, -laplacian(u) = b has the exact solution u = x (1 - x) y (1 - y).
local h = 1 / (n + 1)
local xs = cuda.linspace(h, 1 - h, n)
local ys = xs:reshape { n, 1 }
local b, exact = cuda.map(function(x, y)
  return 2 * h * h * (x * (1 - x) + y * (1 - y)), x * (1 - x) * y * (1 - y)
end, xs, ys)

-- The search direction p has a border of zeros, and its neighbours are views of the same memory.
local bordered = cuda.zeros { n + 2, n + 2 }
---@param down integer
---@param right integer
---@return cuda.Buffer
local function shifted(down, right)
  return bordered:slice(2 + down, n + 1 + down):slice(2 + right, n + 1 + right, 2)
end
local p = shifted(0, 0)
local stencil = { p, shifted(-1, 0), shifted(1, 0), shifted(0, -1), shifted(0, 1) }
local u, residual, error_now = cuda.empty { n, n }, cuda.empty { n, n }, cuda.empty { 1, 1 }

---The result stays on the device, so that nothing has to wait for it.
---@param x cuda.Buffer
---@param y cuda.Buffer
---@return cuda.Buffer
local function dot(x, y)
  return cuda.mapreduce(function(s, t) return s * t end, { "sum", keepdims = true }, x, y)
end

local function iterate()
  for _ = 1, BATCH do
    local q = cuda.map(function(centre, north, south, west, east)
      return 4 * centre - north - south - west - east
    end, table.unpack(stencil))
    local alpha = error_now / dot(p, q)
    u:assign(function(x, a, y) return x + a * y end, u, alpha, p)
    residual:assign(function(x, a, y) return x - a * y end, residual, alpha, q)
    local error_next = dot(residual, residual)
    p:assign(function(x, new, old, y) return x + new / old * y end,
      residual, error_next, error_now, p)
    error_now:copy_from(error_next)
  end
end

---@param run_batch function
---@return integer iterations, number seconds
local function solve(run_batch)
  u:fill(0)
  residual:copy_from(b)
  p:copy_from(b)
  error_now:copy_from(dot(b, b))
  local goal, iterations, start = error_now[1][1] * TOLERANCE ^ 2, 0, cuda.clock()
  while error_now[1][1] > goal do
    run_batch()
    iterations = iterations + BATCH
    assert(iterations < 10 * n, "no convergence")
  end
  local seconds = cuda.clock() - start
  local worst = cuda.mapreduce(function(x, y) return math.abs(x - y) end, "max", u, exact)
  assert(worst < 1e-9, "wrong result")
  return iterations, seconds
end

local graph <close> = cuda.graph(iterate)
local iterations, replayed = solve(function() graph:launch() end)
local _, launched = solve(iterate)
print(("%d unknowns, %d iterations: %.1f ms as a graph, %.1f ms a launch at a time")
  :format(n * n, iterations, replayed * 1e3, launched * 1e3))
