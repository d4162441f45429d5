-- Puts the project's own headers into a file of device code, so that NVRTC needs nothing else. Each
-- has a guard in place of `#pragma once`, as generated kernels join several such texts.

---@param name string as an #include spells it
---@return string?
local function read(name)
  local file <close> = io.open("src/" .. name, "rb") or io.open("lua/" .. name, "rb")
  return file and file:read("a")
end

---@param name string
---@param seen table<string, boolean>
---@return string
local function expand(name, seen)
  local is_list = name:find("%.def$") -- which is included once for each use
  if seen[name] and not is_list then return "" end
  seen[name] = true
  local text = assert(read(name), "no header " .. name):gsub("#pragma once\n", "")
    :gsub('%f[^\n%z]#include "([^"]+)"\n', function(header) return expand(header, seen) end)
  if is_list then return text end
  local guard = "LUACUDA_" .. name:gsub("%W", "_"):upper()
  return ("#ifndef %s\n#define %s\n%s#endif\n"):format(guard, guard, text)
end

---@param name string
---@return string
return function(name) return expand(name, {}) end
