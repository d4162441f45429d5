-- Makes a picture look painted, with Kuwahara's filter: image_filter.lua [INPUT.png [OUTPUT.png]]
-- Of the four squares that have a pixel as a corner, it takes the mean colour of the calmest one,
-- so that grain goes and edges stay sharp.

local cuda = require "cuda"

local size = cuda.device().is_cpu and 160 or 1024
local radius = cuda.device().is_cpu and 3 or 6
local output = arg[2] or "filtered.png"

---Coloured rings under a heavy grain.
---@return cuda.Buffer
local function test_card()
  local y, x = cuda.linspace(-1, 1, size):reshape { size, 1, 1 }, cuda.linspace(-1, 1, size)
  return cuda.map(function(u, v, phase, grain)
    local ring = math.floor(6 * math.sqrt(u * u + v * v))
    return cuda.uint8(90 + 90 * math.sin(ring + phase) + 75 * grain)
  end, x:reshape { size, 1 }, y, cuda.array { 0, 1, 2 }, cuda.random(1):uniform { size, size, 3 })
end

---The mean and the variance of one channel in a square. The picture's edge repeats outwards.
---@param image cuda.Buffer|integer[][][]
---@param top integer
---@param left integer
---@param channel integer
---@return integer mean, integer variance times the square of the number of pixels
local function statistics(image, top, left, channel)
  local count, sum, squares = (radius + 1) * (radius + 1), 0, 0
  for y = top, top + radius do
    local row = image[math.max(1, math.min(y, #image))]
    for x = left, left + radius do
      local level = row[math.max(1, math.min(x, #row))][channel]
      sum, squares = sum + level, squares + level * level
    end
  end
  return (sum + count // 2) // count, count * squares - sum * sum
end

---@param image cuda.Buffer|integer[][][]
---@param y integer
---@param x integer
---@param result cuda.Buffer|integer[] receives the pixel's channels
local function paint(image, y, x, result)
  local channels, least, best_top, best_left = #image[y][x], math.maxinteger, y, x
  for corner = 0, 3 do
    local top, left, unrest = y - corner // 2 * radius, x - corner % 2 * radius, 0
    for channel = 1, channels do
      local _, variance = statistics(image, top, left, channel)
      unrest = unrest + variance
    end
    if unrest < least then least, best_top, best_left = unrest, top, left end
  end
  for channel = 1, channels do result[channel] = statistics(image, best_top, best_left, channel) end
end

local filter = cuda.kernel(function(image, painted)
  local x, y = cuda.global_index()
  paint(image, y, x, painted[y][x])
end)

local image = arg[1] and cuda.load(arg[1]) or test_card()
assert(#image.shape == 3, "a picture has rows, columns and channels")
local height, width = image.shape[1], image.shape[2]
local painted = cuda.empty(image.shape, image.dtype)
local seconds = cuda.time(function()
  filter:launch({ threads = { width, height } }, image, painted)
end, 1)

-- `paint` works on tables too, so the interpreter can check the top of the picture.
local rows = image:slice(1, math.min(3 + radius, height)):totable()
for y = 1, math.min(3, height) do
  for x, found in ipairs(painted[y]:totable()) do
    local expected = {}
    paint(rows, y, x, expected)
    assert(table.concat(found, " ") == table.concat(expected, " "), "wrong result")
  end
end

painted:save(output)
print(("%d x %d pixels in %.2f ms; wrote %s"):format(width, height, seconds * 1e3, output))
