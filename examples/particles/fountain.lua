-- A fountain for host.c. Change a number and save while it runs.

local cuda = require "cuda"

local GRAVITY, SPEED, SPREAD = 1.5, 1.6, 0.2

---A number from 0 to 1 that looks unrelated to its neighbours'.
---@param seed integer
---@return number
local function scatter(seed)
  local mixed = seed * 0x9E3779B97F4A7C15
  return ((mixed ~ mixed >> 32) * 0xD6E8FEB86659FD93 >> 40) / 2 ^ 24
end

local move = cuda.kernel(function(particles, seconds)
  local i = cuda.global_index()
  local p = particles[i] -- x, y, and their velocities
  if p[2] <= 0 then
    p[1], p[2] = 0.5, 0
    p[3], p[4] = SPREAD * (2 * scatter(2 * i) - 1), SPEED * (1 - scatter(2 * i + 1) / 2)
  end
  p[4] = p[4] - GRAVITY * seconds
  p[1], p[2] = p[1] + p[3] * seconds, p[2] + p[4] * seconds
end)

---@param particles cuda.Buffer
---@param seconds number
return function(particles, seconds)
  move:launch(#particles, particles, seconds)
end
