-- A close-up of the Mandelbrot set, written to mandelbrot.png: mandelbrot.lua [X Y SPAN]

local cuda = require "cuda"

local view = #arg > 0 and arg or { -0.7453, 0.1127, 0.0065 }
local centre_x, centre_y, span = tonumber(view[1]), tonumber(view[2]), tonumber(view[3])
assert(centre_x and centre_y and span, "usage: mandelbrot.lua [X Y SPAN]")

local width, samples, limit = 1920, 6, 4000
if cuda.device().is_cpu then width, samples, limit = 480, 1, 600 end
local height = width * 9 // 16

---The rounds of z = z^2 + c until z escapes, with a fraction that hides the bands between them.
---@param cx number
---@param cy number
---@return number rounds infinite inside the set
local function escape_time(cx, cy)
  local x, y = 0.0, 0.0
  for round = 1, limit do
    x, y = x * x - y * y + cx, 2 * x * y + cy
    if x * x + y * y > 1e4 then return round + 3 - math.log(math.log(x * x + y * y), 2) end
  end
  return math.huge
end

---@param time number
---@return number red, number green, number blue
local function colour(time)
  if time == math.huge then return 0, 0, 0 end
  local angle = 2.6 * math.log(time + 1)
  return 1 + math.cos(angle), 1 + math.cos(angle + 0.6), 1 + math.cos(angle + 1.2)
end

---The mean colour of a grid of points within a pixel.
---@param row integer
---@param column integer
---@return integer red, integer green, integer blue
local function pixel(row, column)
  local red, green, blue = 0, 0, 0
  for i = 1, samples do
    for j = 1, samples do
      local x = centre_x + (column - j / samples - width / 2) * span / width
      local y = centre_y - (row - i / samples - height / 2) * span / width
      local r, g, b = colour(escape_time(x, y))
      red, green, blue = red + r, green + g, blue + b
    end
  end
  local scale = 127.5 / samples ^ 2
  return cuda.uint8(scale * red), cuda.uint8(scale * green), cuda.uint8(scale * blue)
end

-- The edge of the set magnifies the last bit, so the kernel has to round as Lua does.
local draw = cuda.kernel(function(image)
  local column, row = cuda.global_index()
  local rgb = image[row][column]
  rgb[1], rgb[2], rgb[3] = pixel(row, column)
end, { fma = false })

local image = cuda.empty({ height, width, 3 }, "uint8")
local seconds = cuda.time(function() draw:launch({ threads = { width, height } }, image) end, 1)

-- The interpreter draws the diagonal again, with the very same functions.
for row = 1, height, 4 do
  local column = row * width // height
  for channel, level in ipairs { pixel(row, column) } do
    assert(math.abs(image[row][column][channel] - level) <= 1, "wrong result")
  end
end

image:save("mandelbrot.png")
print(("%d points in %.1f ms; wrote mandelbrot.png")
  :format(width * height * samples * samples, seconds * 1e3))
