-- Traces light among matt and polished balls, and writes path_tracer.png.

package.path = arg[0]:match("^(.-)[^/]*$") .. "lib/?.lua;" .. package.path
local cuda, progress = require "cuda", require "progress"

local width, passes, samples, balls = 1280, 32, 32, 60
if cuda.device().is_cpu then width, passes, samples, balls = 160, 2, 8, 12 end
local height = width * 9 // 16
local MATT <const>, MIRROR <const>, LAMP <const> = 1, 2, 3
local SKY <const> = 0.08 -- its red light; green has twice as much, and blue four times

---Two random numbers from 0 to 1, for one bounce of one path.
---@type fun(seed: integer, bounce: integer): number, number
local function random(seed, bounce)
  local bits = (16 * seed + bounce) * 0x9e3779b97f4a7c15
  for _ = 1, 2 do bits = (bits ~ bits >> 30) * 0xbf58476d1ce4e5b9 end
  return cuda.float32(bits >> 40) * 2 ^ -24, cuda.float32(bits >> 16 & 0xffffff) * 2 ^ -24
end

---@type fun(x: number, y: number, z: number): number, number, number
local function unit(x, y, z)
  local scale = cuda.rsqrt(x * x + y * y + z * z)
  return scale * x, scale * y, scale * z
end

---The light of one colour channel that a ray from (x, y, z) along (dx, dy, dz) brings back.
---@type fun(scene: cuda.Buffer, channel: integer, seed: integer, ...: number): number
local function trace(scene, channel, seed, x, y, z, dx, dy, dz)
  local share = 1
  for bounce = 1, 8 do
    dx, dy, dz = unit(dx, dy, dz)
    local nearest, hit = math.huge, 0
    for i = 1, #scene do
      local ox, oy, oz = scene[i][1] - x, scene[i][2] - y, scene[i][3] - z
      local along = ox * dx + oy * dy + oz * dz
      local inside = scene[i][4] ^ 2 - (ox * ox + oy * oy + oz * oz) + along * along
      local distance = inside > 0 and along > 0 and along - math.sqrt(inside) or math.huge
      if distance < nearest then nearest, hit = distance, i end
    end
    if hit == 0 then return share * SKY * (1 << channel - 1) end
    local ball = scene[hit]
    share, x, y, z = share * ball[5 + channel], x + nearest * dx, y + nearest * dy, z + nearest * dz
    if ball[5] == LAMP then return share end
    local nx, ny, nz = unit(x - ball[1], y - ball[2], z - ball[3])
    if ball[5] == MIRROR then
      local twice = 2 * (dx * nx + dy * ny + dz * nz)
      dx, dy, dz = dx - twice * nx, dy - twice * ny, dz - twice * nz
    else -- the normal plus a random unit vector scatters as Lambert's law has it
      local a, b = random(seed, bounce)
      local r, angle = 2 * math.sqrt(a - a * a), 2 * math.pi * b
      dx, dy, dz = nx + r * math.cos(angle), ny + r * math.sin(angle), nz + 2 * a - 1
    end
  end
  return 0
end

-- A ball is x, y, z, radius, surface, red, green and blue. The floor is a very large one.
local rows = { { 0, -300, 0, 300, MATT, 0.6, 0.6, 0.7 }, { -18, 16, -4, 11, LAMP, 5, 4.3, 3.4 } }

-- Theory says how bright the floor is under a lamp that covers a quarter of its sky.
local trial = cuda.array({ rows[1], { 0, 4, 0, 2, LAMP, 3, 3, 3 } }, "float32")
local brightness = cuda.mapreduce(function(seed)
  return trace(trial, 1, seed, 0, 1, 0, 0, -1, 0)
end, "mean", cuda.range(1, 1 << 17))
assert(math.abs(brightness / (0.6 * (3 / 4 + SKY * 3 / 4)) - 1) < 0.02, "wrong result")

rows[3] = { 0, 1.3, 0, 1.3, MIRROR, 0.9, 0.9, 0.9 }
for i = 1, balls do -- around the mirror, as the seeds of a sunflower
  local angle, r, size = 2.39996 * i, 0.72 * math.sqrt(i + 6), 0.3 + 0.2 * (i * 0.37 % 1)
  local surface = i % 3 == 2 and MIRROR or MATT
  rows[i + 3] = { r * math.cos(angle), size - r * r / 600, r * math.sin(angle), size, surface }
  for channel = 1, 3 do rows[i + 3][5 + channel] = 0.48 + 0.44 * math.cos(angle + 1.3 * channel) end
end
local scene, light = cuda.array(rows, "float32"), cuda.zeros({ height, width, 3 }, "float32")

local expose = cuda.kernel(function(pass)
  local column, row, channel = cuda.global_index()
  for sample = pass * samples, (pass + 1) * samples - 1 do
    local seed = (sample * height + row) * width + column
    local a, b = random(seed, 0)
    local right, up = (column - a - width / 2) / width, (height / 2 - row + b) / width
    light[row][column][channel] = light[row][column][channel]
      + trace(scene, channel, seed, 0, 5, -12, right, 0.93 * up - 0.45, 0.37 * up + 1.13)
  end
end)

local start = cuda.clock()
for pass in progress("tracing", passes) do
  expose:launch({ threads = { width, height, 3 } }, pass)
end
cuda.map(function(sum)
  return cuda.uint8(255 * (1 - math.exp(-1.5 * sum / (passes * samples))) ^ (1 / 1.8))
end, light):save("path_tracer.png")
print(("%d paths in %.2f s; wrote path_tracer.png")
  :format(light.size * passes * samples, cuda.clock() - start))
