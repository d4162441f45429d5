local compiling = require "spec.compiling"
local support = require "spec.support"

local quote = support.quote

local HOST = [[
#include <lauxlib.h>
#include <luacuda.h>
int main(void) {
  lua_State *L = luacuda_newstate();
  return luaL_dostring(L, "print(require 'cuda'.array { 42 }[1])");
}]]

-- make cannot take a space in BUILD, which the checkout's own path may have.
local MAKE = 'make -o all BUILD="$(realpath --relative-to=. "$LUACUDA_BUILD")" '

local FIRST_VERSIONS_SCRIPT = [[
/* The least that a CUDA process can do: open a context, and end. */
#include "peer.h"

int main(void) {
  open_context();
  return 0;
}
]]

describe("make install", function()
  if not io.open("Makefile") then return pending("needs a checkout") end
  if support.sanitized then return pending("needs an ordinary build") end

  local function run(command)
    local output, status = support.shell(command)
    assert.are.equal(0, status, output)
    return output
  end

  local function make(words) return run(MAKE .. words) end

  it("gives a command, a module and libraries that work from another folder", function()
    local folder <close> = support.temporary_folder()
    local prefix = folder.path .. "/préfix"
    make("install PREFIX=" .. prefix)
    support.write_file(folder.path .. "/host.c", HOST)
    local script = quote("print(require 'cuda'.array { 42 }[1])")
    for _, command in ipairs {
      "bin/luacuda -e " .. script,
      "LUA_CPATH='lib/lua/5.4/?.so' lua5.4 -e " .. script,
      'eval "cc ../host.c $(pkg-config --cflags --libs luacuda)" && LD_LIBRARY_PATH=lib ./a.out',
      "cc ../host.c -Iinclude lib/libluacuda.a $(pkg-config --cflags --libs lua5.4) -lm && ./a.out",
    } do
      local setting = ("cd %s && export PKG_CONFIG_PATH=lib/pkgconfig && "):format(prefix)
      assert.are.equal("42\n", run(setting .. command), command)
    end
    assert.matches(
      "SONAME +libluacuda%.so%.0",
      run("objdump -p " .. prefix .. "/lib/libluacuda.so")
    )
  end)

  it("stages under DESTDIR, and uninstall leaves no file or folder", function()
    local folder <close> = support.temporary_folder()
    local places = " PREFIX=/opt/x DESTDIR=" .. quote(folder.path .. "/a stage")
    make("install" .. places)
    local files = run("find " .. quote(folder.path) .. " ! -type d")
    assert.matches("/a stage/opt/x/share/man/man1/luacuda.1\n", files, 1, true)
    assert.matches("/a stage/opt/x/share/luacuda/api/buffer.lua\n", files, 1, true)
    assert.matches("^prefix=/opt/x\n", support.read_file(files:match("[^\n]*%.pc")))
    make("uninstall" .. places)
    assert.are.equal("", run("ls -A " .. quote(folder.path .. "/a stage")))
  end)

  describe("among other files", function()
    local folder, prefix
    before_each(function()
      folder = compiling.folder()
      prefix = " PREFIX=" .. folder.path
    end)
    after_each(function() local _ <close> = folder end)

    local function files()
      return run(("cd %s && find . ! -type d -printf '%%P\\n' | LC_ALL=C sort"):format(folder.path))
    end

    local function read(name) return support.read_file(folder.path .. "/" .. name) end

    it("neither replaces nor removes what others wrote or edited", function()
      folder("lib/luacuda/Makefile", "vendored")
      folder("share/luacuda/api/buffer.lua", support.read_file("api/buffer.lua"))
      make("install" .. prefix)
      folder("share/luacuda/scripts/mine.lua", "added")
      folder("share/luacuda/scripts/demo.lua", "edited")
      assert.matches("kept your [^\n]*demo.lua", make("install" .. prefix))
      make("uninstall" .. prefix)
      assert.are.equal("lib/luacuda/Makefile\nshare/luacuda/api/buffer.lua\n"
        .. "share/luacuda/scripts/demo.lua\nshare/luacuda/scripts/mine.lua\n", files())
      assert.are.equal("edited", read("share/luacuda/scripts/demo.lua"))
    end)

    it("writes nothing when another's file has a name that it needs", function()
      local path = folder("lib/lua/5.4/cuda.so", "another module")
      local output, status = support.shell(MAKE .. "install" .. prefix)
      assert.matches("move them away first:\n  " .. path, output, 1, true)
      assert.are_not.equal(0, status)
      make("uninstall" .. prefix)
      assert.are.equal("lib/lua/5.4/cuda.so\n", files())
    end)

    it("removes what an earlier install wrote and this one does not", function()
      make("install BINDIR=" .. folder.path .. "/old" .. prefix)
      make("install" .. prefix)
      assert.are.equal("bin\ninclude\nlib\nshare\n", run("ls " .. folder.path))
    end)

    -- Lays out an install of version 0.1.0, which had no manifest, with the CUDA that it fetched.
    local function install_first_version()
      local names = "bin/luacuda lib/libluacuda.a include/luacuda.h lib/luacuda/lib/libnvrtc.so.12"
      for name in (names .. " lib/luacuda/include/cuda.h"):gmatch("%S+") do folder(name, "old") end
      folder("share/luacuda/scripts/bench/context.c", FIRST_VERSIONS_SCRIPT)
      folder("lib/pkgconfig/luacuda.pc", ("prefix=%s\nName: luacuda\n"):format(folder.path))
      run("sleep 0.05") -- for the file system's clock
      folder("lib/luacuda/include/mine.h", "added")
      folder("share/luacuda/scripts/demo.lua", "edited")
    end

    for _, goals in ipairs { { "uninstall" }, { "install", "uninstall" } } do
      it(("knows the files of version 0.1.0 in %s"):format(table.concat(goals, " and ")), function()
        install_first_version()
        for _, goal in ipairs(goals) do
          make(goal .. prefix)
          if goal == "install" then run(folder.path .. "/bin/luacuda -v") end
        end
        assert.are.equal("lib/luacuda/include/mine.h\nshare/luacuda/scripts/demo.lua\n", files())
      end)
    end
  end)
end)

describe("the libraries", function()
  it("export the names in luacuda.h and no others", function()
    local header = support.read_file(io.open("Makefile") and "src/luacuda.h" or "include/luacuda.h")
    local declared = {}
    for name in header:gmatch("\nLUACUDA_API [^(]-([%w_]+)%(") do declared[name] = true end
    assert.is_true(declared.luaopen_cuda)
    for _, listing in ipairs { "-D cuda.so", "-D libluacuda.so", "-g libluacuda.a" } do
      local exported = {}
      local symbols = support.shell('cd "$LUACUDA_BUILD" && nm --defined-only ' .. listing)
      for name in symbols:gmatch("%x+ %a (%S+)") do exported[name] = true end
      assert.are.same(declared, exported, listing)
    end
  end)
end)
