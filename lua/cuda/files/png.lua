-- PNG images. libpng does the coding; this refuses bad input before memory is spent on it.

local native = require "cuda.native"

local M = { MAGIC = "\x89PNG\r\n\x1a\n" }

local MAX_SIDE, MAX_PIXELS = 1000000, 1 << 30
local MAX_DEFLATE_RATIO = 1032
local SAMPLES = { [0] = 1, [2] = 3, [3] = 1, [4] = 2, [6] = 4 } -- by colour type
local CHUNK_FRAME = 12 -- length, type and checksum

---@param height integer
---@param width integer
---@param fail fun(format: string, ...: any)
local function check_size(height, width, fail)
  if math.max(height, width) > MAX_SIDE or height * width > MAX_PIXELS then
    fail(
      "%d by %d is past the limit of %d pixels a side and %d in all",
      width,
      height,
      MAX_SIDE,
      MAX_PIXELS
    )
  end
end

---Walks the chunks to the last, which a truncated file lacks.
---@param input cuda.files.Input
---@return integer
local function compressed_bytes(input)
  local offset, total = #M.MAGIC, 0
  repeat
    local length, kind = string.unpack(">I4c4", input.read(offset, CHUNK_FRAME))
    if not kind:find("^%a%a%a%a$") then
      input.fail("it is damaged at byte %d", offset)
    end
    total = total + (kind == "IDAT" and length or 0)
    offset = offset + CHUNK_FRAME + length
  until kind == "IEND"
  return total
end

---@param input cuda.files.Input
---@param options? cuda.BufferOptions
---@return cuda.Buffer
function M.load(input, options)
  local layout = ">I4c4I4I4BB"
  local _, kind, width, height, depth, colour =
    layout:unpack(input.read(#M.MAGIC, layout:packsize()))
  if kind ~= "IHDR" or not SAMPLES[colour] then
    input.fail("its header is damaged")
  end
  check_size(height, width, input.fail)
  if
    height * width * SAMPLES[colour] * depth // 8
    > compressed_bytes(input) * MAX_DEFLATE_RATIO
  then
    input.fail("its header claims %d by %d pixels, more than the file can hold", width, height)
  end
  return native.read_png(input.handle, options)
end

---@param buffer cuda.Buffer
---@param fail fun(format: string, ...: any)
---@return fun(file: userdata) write
function M.prepare(buffer, fail)
  if buffer.dtype ~= "uint8" and buffer.dtype ~= "uint16" then
    fail(
      'an image is uint8 or uint16, not %s; scale it to 0..255 and use :astype("uint8")',
      buffer.dtype
    )
  end
  local shape = buffer.shape
  local height, width, channels = shape[1], shape[2], shape[3] or 1
  if #shape < 2 or #shape > 3 or channels > 4 or buffer.size == 0 then
    fail(
      "an image is {height, width} or {height, width, 1 to 4 channels}, not {%s}",
      table.concat(shape, ", ")
    )
  end
  check_size(height, width, fail)
  return function(file)
    native.write_png(file, buffer:reshape { height, width, channels })
  end
end

return M
