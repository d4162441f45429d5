local hosts = require "spec.embed.support"
local support = require "spec.support"

local function in_empty_folder(run)
  local folder <close> = support.temporary_folder()
  local path = support.quote(folder.path)
  run(("TMPDIR=%s LUACUDA_CACHE_DIR=%s/cache"):format(path, path))
  assert.equal("", (support.shell("find " .. path .. " -name 'luacuda-*'")))
end

describe("compiling on other threads, luacuda", function()
  local each = setmetatable({}, { __index = function() return in_empty_folder end })
  hosts.cases(_ENV, "workers", each)
end)
