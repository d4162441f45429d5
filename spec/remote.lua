-- Runs a spec's function in another process: one with several devices, or with Vulkan, or simply a
-- second one. The function takes copies of its upvalues along.

local assert = require "luassert"
local busted = require "busted"
local cuda = require "cuda"
local support = require "spec.support"

local remote = {}

local function module_name(value)
  for name, module in pairs(package.loaded) do
    if rawequal(module, value) then return name end
  end
end

-- An expression that makes the value again.
local function encode(value)
  local name, parts = module_name(value), {}
  if type(value) == "function" then
    for i = 1, debug.getinfo(value, "u").nups do
      local key, upvalue = debug.getupvalue(value, i)
      local copy = key == "_ENV" and "_G" or upvalue == value and "f" or encode(upvalue)
      parts[i] = ("debug.setupvalue(f, %d, %s)"):format(i, copy)
    end
    return ("(function() local f = load(%q) %s return f end)()")
      :format(string.dump(value), table.concat(parts, " "))
  elseif type(value) ~= "table" then
    return ("%q"):format(value)
  elseif name then
    return ("(require(%q))"):format(name)
  end
  for key, item in pairs(value) do
    parts[#parts + 1] = ("[%s] = %s"):format(encode(key), encode(item))
  end
  return "{" .. table.concat(parts, ", ") .. "}"
end

local function command(folder, program, fn, ...)
  local script = ("package.path, package.cpath = %q, %q assert = require 'luassert' "
    .. "local f, arguments = %s, %s f(table.unpack(arguments))")
    :format(package.path, package.cpath, encode(fn), encode { ... })
  return program .. " " .. support.quote(support.write_file(folder.path .. "/remote.lua", script))
end

local function run(program, fn, ...)
  local folder <close> = support.temporary_folder()
  local output, status = support.shell(command(folder, program, fn, ...))
  assert.are.equal(0, status, output)
  return output
end

local LUACUDA = support.quote(os.getenv("LUACUDA"))
local VULKAN = support.quote(os.getenv("LUACUDA_BUILD") .. "/spec/embed/vulkan")

-- Calls `fn(...)` in a new process, asserts that it ends well, and returns what it printed.
function remote.call(fn, ...) return run(LUACUDA, fn, ...) end

-- Starts a process that calls `fn` and lives until the result is closed. `.value` is the string
-- that `fn` returned.
function remote.start(fn)
  local folder = support.temporary_folder()
  local pipe = support.quote(folder.path .. "/value")
  support.shell("mkfifo " .. pipe)
  local process = io.popen(command(folder, LUACUDA, function()
    print((fn()))
    io.stdout:flush()
    io.read()
  end) .. " >" .. pipe, "w")
  local file <close> = assert(io.open(folder.path .. "/value"))
  return setmetatable({ value = file:read() }, {
    __close = function()
      local _ <close> = folder
      assert.is_true(process:close())
    end,
  })
end

local function has_peers()
  local devices = cuda.devices()
  return #devices >= 3 and devices[1]:can_access_peer(1) and devices[1]:can_access_peer(2)
end

-- `it`, for a body that takes three devices. They are CPU devices unless the machine has the GPUs.
function remote.it_on_devices(name, body)
  local program = has_peers() and LUACUDA or "LUACUDA_DEVICE=cpu LUACUDA_CPU_DEVICES=3 " .. LUACUDA
  busted.it(name .. (has_peers() and "" or " (on CPU devices)"), function()
    run(program, function() body(table.unpack(cuda.devices())) end)
  end)
end

local function open_vulkan()
  _G.vulkan.open((cuda.device().uuid:sub(#"GPU-" + 1):gsub("-", "")))
  return _G.vulkan
end

local has_vulkan

-- `it`, for a body that takes the functions of spec/embed/vulkan.c.
function remote.it_with_vulkan(name, body)
  if has_vulkan == nil then has_vulkan = not support.on_cpu and pcall(run, VULKAN, open_vulkan) end
  if not has_vulkan then return busted.pending(name .. " (needs a GPU and Vulkan)") end
  busted.it(name, function()
    run(VULKAN, function() body(open_vulkan()) end)
  end)
end

return remote
