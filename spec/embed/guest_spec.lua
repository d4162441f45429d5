local hosts = require "spec.embed.support"
local support = require "spec.support"

describe("as a guest, luacuda", function()
  hosts.cases(_ENV, "guest", {
    comma = function(run)
      local folder <close> = support.temporary_folder()
      support.make_comma_locale(folder.path)
      local path = support.quote(folder.path)
      run(("LOCPATH=%s LUACUDA_CACHE_DIR=%s/cache"):format(path, path))
    end,
    cycles = function(run)
      run("GLIBC_TUNABLES=glibc.malloc.tcache_count=0") -- whose free blocks would count as used
    end,
    shut_down = function(run)
      assert.are.equal("finalized\n", run())
    end,
  })
end)
