-- cuda.load and x:save. A file's first bytes tell its format on loading, and its name on saving.

local check = require "cuda.check"
local native = require "cuda.native"
local npy = require "cuda.files.npy"
local png = require "cuda.files.png"

local M = {}

-- What files with the names of ours often turn out to be, by a pattern for their first bytes.
local OTHER_FORMATS = {
  ["^$"] = "it is empty",
  ["^PK"] = "it is a zip archive, such as .npz; unzip its .npy files",
  ["^\x1f\x8b"] = "it is compressed with gzip; unpack it",
  ["^\xff\xd8\xff"] = "it is a JPEG image; convert it to PNG",
  ["^\x89PNG[\r\n][\r\x1a]"] = "it was copied as text, which changed its line ends",
  ["^version $"] = "it looks like a Git LFS pointer; fetch the file with `git lfs pull`",
}

---A file that is being loaded.
---@class cuda.files.Input
---@field handle userdata
---@field size integer
---@field read fun(offset: integer, size: integer): string fails if the file is shorter
---@field fail fun(format: string, ...: any)

---@param verb "load"|"save"
---@param path any
---@return string complaint, fun(format: string, ...: any) fail
local function complaining(verb, path)
  local position = verb == "save" and 2 or 1
  check.argument(type(path) == "string" and not path:find("\0", 1, true), position, "path", path)
  local complaint = ("cannot %s '%s'"):format(verb, path)
  return complaint,
    function(format, ...)
      native.raise(complaint .. ": " .. format:format(...))
    end
end

---@param path string
---@param options? cuda.BufferOptions
---@return cuda.Buffer
function M.load(path, options)
  local complaint, fail = complaining("load", path)
  if options ~= nil and type(options) ~= "table" then
    fail("table of options expected, got %s", native.describe(options))
  end
  local handle <close>, file_size = native.open_file(path, false, complaint)

  ---@param offset integer
  ---@param size integer
  ---@return string
  local function read(offset, size)
    if size > file_size - offset then
      fail("it is truncated, at %d bytes", file_size)
    end
    return native.read_bytes(handle, offset, size)
  end

  local start = read(0, math.min(file_size, #png.MAGIC))
  local format = start == png.MAGIC and png or start:sub(1, #npy.MAGIC) == npy.MAGIC and npy
  if not format then
    for pattern, cause in pairs(OTHER_FORMATS) do
      if start:find(pattern) then fail(cause) end
    end
    fail("it is neither a .npy nor a PNG file")
  end
  ---@cast format -false
  return format.load({ handle = handle, size = file_size, read = read, fail = fail }, options)
end

---@param buffer cuda.Buffer
---@param path string
function M.save(buffer, path)
  check.self("buffer", buffer)
  local complaint, fail = complaining("save", path)
  local format = ({ [".npy"] = npy, [".png"] = png })[path:sub(-4):lower()]
  if not format then
    fail("the name must end in .npy or .png")
  end
  local write = format.prepare(buffer, fail)
  local handle <close> = native.open_file(path, true, complaint)
  write(handle)
end

return M
