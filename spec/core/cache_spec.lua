-- Each case runs in new processes, with a cache folder of its own.
local compiling = require "spec.compiling"
local support = require "spec.support"

local shell = support.shell

-- Prints what the kernel in a file computes, and whether NVRTC had to be loaded for it.
local SCRIPT = [[
  local cuda = require "cuda"
  local x = cuda.zeros(1, "int32")
  local options = load("return " .. (arg[2] or "{}"))()
  cuda.load_module(arg[1], options):kernel():launch({ grid = 1, block = 1 }, x)
  print(x[1], io.open("/proc/self/maps"):read("a"):find("libnvrtc") and "compiled" or "cached")]]

local function kernel(prefix, value)
  return prefix .. '\nextern "C" __global__ void k(int *x) { *x = ' .. value .. "; }"
end

describe("the disk cache", function()
  local folder, cache

  local function command(file, options)
    return ("%s script.lua %s %s"):format(compiling.command, file, support.quote(options or "{}"))
  end

  local function within(line)
    return (shell(("cd %s; export LUACUDA_CACHE_DIR=%s; %s"):format(folder.path, cache, line)))
  end

  local function run(options, prefix)
    local output = within((prefix or "") .. " " .. command("k.cu", options))
    return (output:gsub("\t", " "):gsub("\n$", ""))
  end

  local function entries()
    local paths = {}
    for path in shell("find " .. cache .. " -type f"):gmatch("[^\n]+") do
      paths[#paths + 1] = path
    end
    return paths
  end

  before_each(function()
    folder = compiling.folder()
    cache = folder.path .. "/new/cache"
    folder("script.lua", SCRIPT)
    folder("k.cu", kernel("", 7))
  end)

  after_each(function() getmetatable(folder).__close() end)

  it("serves a second process without loading NVRTC, from a private folder", function()
    assert.equal("7 compiled", run())
    assert.equal("7 cached", run())
    assert.equal("", shell("find " .. cache .. " -perm /077"))
  end)

  it("is keyed by the options, in any order of a table's keys", function()
    folder("k.cu", kernel("", "A + B + C + D"))
    assert.equal("10 compiled", run "{defines = {A = 1, B = 2, C = 3, D = 4}}")
    assert.equal("10 cached", run "{defines = {D = 4, C = 3, B = 2, A = 1}}")
    assert.equal("11 compiled", run "{defines = {A = 1, B = 2, C = 3, D = 5}}")
  end)

  it("sees a header edited, and one that appears in front of it", function()
    local options = "{include_dirs = {'first', 'second'}}"
    folder("k.cu", kernel('  #  include "outer.h"', "VALUE"))
    folder("outer.h", "#include <inner.h>")
    local inner = folder("second/inner.h", "#define VALUE 1")
    assert.equal("1 compiled", run(options))
    assert.equal("1 cached", run(options))
    within("touch -r second/inner.h stamp")
    support.write_file(inner, "#define VALUE 2")
    within("touch -r stamp second/inner.h")
    assert.equal("2 compiled", run(options))
    folder("first/inner.h", "#define VALUE 3")
    assert.equal("3 compiled", run(options))
  end)

  it("sees a header that __has_include asks about", function()
    local choice = '#if __has_include("extra.h")\n#define V 2\n#else\n#define V 1\n#endif'
    folder("k.cu", kernel(choice, "V"))
    assert.equal("1 compiled", run())
    folder("extra.h", "")
    assert.equal("2 compiled", run())
  end)

  it("does not keep what it cannot key", function()
    folder("k.cu", kernel('#define NAME "a.h"\n#include NAME', "VALUE"))
    folder("a.h", "#define VALUE 1")
    assert.equal("1 compiled", run())
    folder("k.cu", kernel("", "VALUE"))
    assert.equal("1 compiled", run "{options = {'--pre-include=a.h'}}")
    assert.equal("", shell("find " .. cache .. " -type f 2>/dev/null"))
  end)

  it("takes a damaged entry for a miss, and mends it", function()
    run()
    local path = entries()[1]
    local whole = support.read_file(path)
    local middle = #whole // 2
    local flipped = whole:sub(1, middle - 1) .. string.char(whole:byte(middle) ~ 1)
      .. whole:sub(middle + 1)
    for _, damaged in ipairs { "", whole:sub(1, middle), flipped } do
      support.write_file(path, damaged)
      assert.equal("7 compiled", run())
    end
    assert.equal("7 cached", run())
  end)

  it("works when it is full, read-only, open to others or not a folder", function()
    assert.equal("7 compiled", run(nil, "trap '' XFSZ; ulimit -f 1;"))
    assert.same({}, entries())
    within("chmod -R a-w new")
    assert.equal("7 compiled", run())
    within("chmod -R u+w new")
    run()
    within("chmod -R o+w new")
    assert.equal("7 compiled", run())
    assert.equal("7 compiled", run(nil, "LUACUDA_CACHE_DIR=k.cu"))
  end)

  it("drops its oldest entries to stay within its limit, and no other file", function()
    run()
    local entry = entries()[1]
    local shard = entry:match("^(.*)/")
    local old, recent = shard .. "/" .. ("a"):rep(32), shard .. "/" .. ("b"):rep(32)
    local abandoned, foreign = old .. ".tmp1", shard .. "/notes.txt"
    for _, path in ipairs { old, recent, abandoned, foreign } do
      support.write_file(path, ("x"):rep(40000))
    end
    shell(("rm %s; touch -d '2 days ago' %s %s %s"):format(entry, old, abandoned, foreign))
    assert.equal("7 compiled", run(nil, "LUACUDA_CACHE_LIMIT=1"))
    local left, expected = entries(), { entry, recent, foreign }
    table.sort(left)
    table.sort(expected)
    assert.same(expected, left)
  end)

  it("is filled by sixteen processes at once, while another's write is cut short", function()
    local lines = {}
    for i = 1, 4 do folder("k" .. i .. ".cu", kernel("", i)) end
    -- Past its limit on file size a process goes on, with part of the entry written.
    lines[1] = ("(ulimit -f 1; LUACUDA_CACHE_DIR=%s %s > limited) &"):format(cache, command("k.cu"))
    for i = 1, 16 do
      lines[#lines + 1] = ("%s > out%d &"):format(command("k" .. (i % 4 + 1) .. ".cu"), i)
    end
    within(table.concat(lines, "\n") .. "\nwait")
    assert.equal("7\tcompiled\n", support.read_file(folder.path .. "/limited"))
    for i = 1, 16 do
      assert.matches("^" .. (i % 4 + 1) .. "\t", support.read_file(folder.path .. "/out" .. i))
    end
    assert.equal("3\tcached\n", within(command("k3.cu")))
    assert.equal("7 compiled", run())
    assert.equal("7 cached", run())
  end)
end)
