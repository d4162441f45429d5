local hosts = require "spec.embed.support"
local support = require "spec.support"

-- A machine may have no such locale, nor the sources to make one from, so these are the least
-- that localedef takes. It warns about the categories that are left out.
local function make_comma_locale(folder)
  local characters = { "<code_set_name> ANSI_X3.4-1968", "<escape_char> /", "CHARMAP" }
  for code = 0, 127 do
    characters[#characters + 1] = ("<U%04X> /x%02x"):format(code, code)
  end
  support.write_file(folder .. "/charmap", table.concat(characters, "\n") .. "\nEND CHARMAP\n")
  support.write_file(folder .. "/source", table.concat({
    "LC_NUMERIC", 'decimal_point "<U002C>"', 'thousands_sep "<U002E>"', "grouping 3;3",
    "END LC_NUMERIC\n",
  }, "\n"))
  local command = "cd %s && localedef -c -f ./charmap -i ./source ./comma"
  support.shell(command:format(support.quote(folder)))
end

describe("as a guest, luacuda", function()
  hosts.cases("guest", {
    comma = function(run)
      local folder <close> = support.temporary_folder()
      make_comma_locale(folder.path)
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
