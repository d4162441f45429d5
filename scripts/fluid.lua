-- Turbulence in two dimensions, by the lattice Boltzmann method. Writes the vortices to fluid.png.
-- A cell holds nine amounts of fluid: flow[dy + 2][dx + 2] is what moves by (dx, dy) in a step.

package.path = arg[0]:match("^(.-)[^/]*$") .. "lib/?.lua;" .. package.path
local cuda, progress = require "cuda", require "progress"

local width, steps, waves = 1280, 12000, 7
if cuda.device().is_cpu then width, steps, waves = 96, 400, 1 end
local height = width * 9 // 16
local columns, rows = cuda.range(1, width), cuda.range(1, height):reshape { -1, 1 }
local SPEED <const> = 0.06

---The share of a cell that moves by (dx, dy), once fluid of velocity (u, v) has settled.
---@type fun(dx: integer, dy: integer, u: number, v: number): number
local function equilibrium(dx, dy, u, v)
  local weight, along = (dx == 0 and 4 or 1) * (dy == 0 and 4 or 1), dx * u + dy * v
  return (1 + 3 * along + 4.5 * along * along - 1.5 * (u * u + v * v)) * weight * (1 / 36)
end

---What arrives at a cell from its neighbour. The edges wrap around.
---@type fun(flow: cuda.Buffer, x: integer, y: integer, dx: integer, dy: integer): number
local function arriving(flow, x, y, dx, dy)
  x, y = x - dx, y - dy
  x, y = x < 1 and width or x > width and 1 or x, y < 1 and height or y > height and 1 or y
  return flow[dy + 2][dx + 2][y][x]
end

-- The amounts move to the next cell, and there relax towards their equilibrium.
local step = cuda.kernel(function(flow, next_flow, velocity, relaxation)
  local x, y = cuda.global_index()
  local mass, u, v = 0, 0, 0
  for dy = -1, 1 do
    for dx = -1, 1 do
      local amount = arriving(flow, x, y, dx, dy)
      mass, u, v = mass + amount, u + dx * amount, v + dy * amount
    end
  end
  u, v = u / mass, v / mass
  velocity[1][y][x], velocity[2][y][x] = u, v
  for dy = -1, 1 do
    for dx = -1, 1 do
      local amount = arriving(flow, x, y, dx, dy)
      local excess = amount - mass * equilibrium(dx, dy, u, v)
      next_flow[dy + 2][dx + 2][y][x] = amount - relaxation * excess
    end
  end
end)

---Starts from a sum of waves, each {crests across, crests down, phase}, and gives the velocity.
---@type fun(ripples: number[][], viscosity: number, count: integer): cuda.Buffer, cuda.Buffer
local function simulate(ripples, viscosity, count)
  local all, directions = cuda.array(ripples, "float64"), cuda.range(-1, 1)
  local flow = cuda.empty({ 3, 3, height, width }, "float32"):assign(function(x, y, dx, dy)
    local u, v = 0, 0
    for k = 1, #all do
      local kx, ky = 2 * math.pi * all[k][1] / width, 2 * math.pi * all[k][2] / height
      local swell = math.cos(kx * x + ky * y + all[k][3]) / math.sqrt(#all * (kx * kx + ky * ky))
      u, v = u + SPEED * swell * ky, v - SPEED * swell * kx
    end
    return equilibrium(dx, dy, u, v)
  end, columns, rows, directions:reshape { 3, 1, 1 }, directions:reshape { 3, 1, 1, 1 })
  local spare, velocity = flow:clone(), cuda.empty({ 2, height, width }, "float32")
  for _ in progress("stirring", count) do
    step:launch({ threads = { width, height } }, flow, spare, velocity, 1 / (3 * viscosity + 0.5))
    flow, spare = spare, flow
  end
  return velocity[1], velocity[2]
end

-- The Navier-Stokes equations say how fast a single wave fades. This one is 18 cells long.
local crest = simulate({ { 0, height // 18, 0 } }, 0.1, 80)[height][1]
local theory = SPEED * math.exp(-0.1 * (2 * math.pi / 18) ^ 2 * 80)
assert(math.abs(crest / theory - 1) < 0.02, "wrong viscosity")

local ripples = {}
math.randomseed(3)
for k = 1, 40 do
  ripples[k] = { math.random(-2 * waves, 2 * waves), math.random(waves), 7 * math.random() }
end
local start = cuda.clock()
local u, v = simulate(ripples, 0.001, steps)
assert(u:isfinite():all(), "the flow blew up")
print(("%d steps of %d x %d cells in %.2f s"):format(steps, width, height, cuda.clock() - start))

-- Vortices that turn one way are orange, and the others blue.
local picture = cuda.map(function(x, y, warmth)
  local curl = (v[y][x % width + 1] - v[y][x] - u[y % height + 1][x] + u[y][x]) * height / waves
  local strength = 1 - 2 / (math.exp(2.4 * math.abs(curl)) + 1)
  return cuda.uint8(255 * strength ^ (2 ^ (curl > 0 and -warmth or warmth)))
end, columns:reshape { -1, 1 }, rows:reshape { -1, 1, 1 }, cuda.array { 1, 0, -1 })
picture:save("fluid.png")
print("wrote fluid.png")
