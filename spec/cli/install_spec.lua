local support = require "spec.support"

local quote = support.quote

local HOST = [[
#include <lauxlib.h>
#include <luacuda.h>
int main(void) {
  lua_State *L = luacuda_newstate();
  return luaL_dostring(L, "print(require 'cuda'.array { 42 }[1])");
}]]

describe("make install", function()
  if not io.open("Makefile") then return pending("needs a checkout") end
  if support.sanitized then return pending("needs an ordinary build") end

  local function run(command)
    local output, status = support.shell(command)
    assert.are.equal(0, status, output)
    return output
  end

  -- make cannot take a space in BUILD, which the checkout's own path may have.
  local function make(words)
    return run('make -o all BUILD="$(realpath --relative-to=. "$LUACUDA_BUILD")" ' .. words)
  end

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

  it("stages under DESTDIR, and uninstall leaves no file", function()
    local folder <close> = support.temporary_folder()
    local places = " PREFIX=/opt/x DESTDIR=" .. quote(folder.path .. "/a stage")
    local list = "find " .. quote(folder.path) .. " ! -type d"
    make("install" .. places)
    local files = run(list)
    assert.matches("/a stage/opt/x/share/man/man1/luacuda.1\n", files, 1, true)
    assert.matches("/a stage/opt/x/share/luacuda/api/buffer.lua\n", files, 1, true)
    assert.matches("^prefix=/opt/x\n", support.read_file(files:match("[^\n]*%.pc")))
    make("uninstall" .. places)
    assert.are.equal("", run(list))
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
