-- Solves Poisson's equation on a square by conjugate gradients. An iteration is a few small
-- kernels, so it pays to record some iterations as a graph, and replay them with one call.

local cuda = require "cuda"

local n = cuda.device().is_cpu and 40 or 512
local BATCH, TOLERANCE = 10, 1e-10

-- On this grid, -laplacian(u) = b has the exact solution u = x (1 - x) y (1 - y).
local h = 1 / (n + 1)
local xs = cuda.linspace(h, 1 - h, n)
local across = xs * (1 - xs)
local along = across:reshape { n, 1 }
local b, exact = 2 * h * h * (across + along), across * along

-- The search direction p has a border of zeros, and its neighbours are views of the same memory.
local bordered = cuda.zeros { n + 2, n + 2 }
local mid, low, high = { 2, -2 }, { 1, -3 }, { 3, -1 }
local p, north, south = bordered[{ mid, mid }], bordered[{ low, mid }], bordered[{ high, mid }]
local west, east = bordered[{ mid, low }], bordered[{ mid, high }]
local u, residual, error_now = cuda.empty { n, n }, cuda.empty { n, n }, cuda.empty { 1, 1 }

---The result stays on the device, so that nothing has to wait for it.
---@param x cuda.Buffer
---@param y cuda.Buffer
---@return cuda.Buffer
local function dot(x, y) return (x * y):sum { keepdims = true } end

local function iterate()
  for _ = 1, BATCH do
    local q = 4 * p - north - south - west - east
    local alpha = error_now / dot(p, q)
    u:assign(u + alpha * p)
    residual:assign(residual - alpha * q)
    local error_next = dot(residual, residual)
    p:assign(residual + error_next / error_now * p)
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
  local worst = (u - exact):abs():max()
  assert(worst < 1e-9, "wrong result")
  return iterations, seconds
end

local graph <close> = cuda.graph(iterate)
local iterations, replayed = solve(function() graph:launch() end)
local _, launched = solve(iterate)
print(("%d unknowns, %d iterations: %.1f ms as a graph, %.1f ms a launch at a time")
  :format(n * n, iterations, replayed * 1e3, launched * 1e3))
