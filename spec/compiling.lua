-- What the specs of compiling and launching share.

local assert = require "luassert"
local cuda = require "cuda"

local compiling = {}

function compiling.quote(text) return "'" .. text:gsub("'", [['\'']]) .. "'" end

-- Returns what the command printed, and its exit status.
function compiling.shell(command)
  local pipe = assert(io.popen("{ " .. command .. "\n} 2>&1"))
  local output = pipe:read("a")
  return output, select(3, pipe:close())
end

function compiling.write(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
  return path
end

function compiling.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

-- A folder that goes when the variable holding it is closed. Calling it writes a file there.
function compiling.folder()
  local path = compiling.shell("mktemp -d"):gsub("\n", "")
  return setmetatable({ path = path }, {
    __call = function(_, name, text)
      local file = path .. "/" .. name
      compiling.shell("mkdir -p " .. compiling.quote(file:match("^(.*)/")))
      return compiling.write(file, text)
    end,
    __close = function() compiling.shell(("chmod -R u+w %s; rm -rf %s"):format(path, path)) end,
  })
end

compiling.command = compiling.quote(os.getenv("LUACUDA") or "luacuda")

-- Asserts that `fn` raises an error that holds each of the texts.
function compiling.raises(fn, ...)
  local ok, message = pcall(fn)
  assert.is_false(ok, "no error was raised")
  for _, text in ipairs { ... } do assert.matches(text, message, 1, true) end
  return message
end

-- Launches one thread with a new buffer as the first argument, and returns the buffer's values.
function compiling.results(kernel, count, dtype, ...)
  local out <close> = cuda.zeros(count, dtype)
  kernel:launch({ grid = 1, block = 1 }, out, ...)
  return out:totable()
end

return compiling
