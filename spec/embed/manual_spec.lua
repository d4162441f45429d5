local hosts = require "spec.embed.support"
local support = require "spec.support"

describe("docs/embedding.md", function()
  hosts.cases(_ENV, "manual", {
    first = function(run)
      local source = support.read_file("docs/embedding.md"):match("```c\n(.-)```")
      assert.are.equal(source:match("//> ([^\n]*\n)"), (run():gsub("\t", " ")))
      assert.is_true(select(2, source:gsub("\n", "")) < 20)
    end,
  })
end)

describe("the example host", function()
  local function run(script, frames)
    local output, status = support.shell(hosts.command("example", "run", script, frames))
    assert.are.equal(0, status, output)
    return output
  end

  it("shows a fountain that has risen from the middle of the floor", function()
    local rows = {}
    for row in run("examples/particles/fountain.lua", "20"):gmatch("([^\n]*)\n") do
      rows[#rows + 1] = row
    end
    -- After a third of a second the heights are 0.18 to 0.45, within 0.07 of the middle.
    assert.are.equal(20, #rows)
    for i, row in ipairs(rows) do
      local first, last = row:find("%S.*%S")
      assert.are.equal(i >= 12 and i <= 17, first ~= nil, row)
      assert.is_true(not first or first > 30 and last < 43, row)
    end
  end)

  it("loads a changed script, keeps its particles, and survives every kind of error", function()
    local folder <close> = support.temporary_folder()
    local path = folder.path .. "/a script.lua"
    -- Each version saves the next over itself, as an editor would.
    local versions = {
      "return function(p) kept = p p:fill(3) save() error('in update') end",
      "save() return function() kept:fill(4) end",
      "save() error({})",
      "local bad = cuda.kernel(function(p) p[1][5] = 0 end)\n"
        .. "return function(p) bad:launch(1, p) save() end",
      "return function(p) print('still', p[4096][4]) io.stdout:flush() save() end",
      "not Lua",
    }
    local source = table.remove(versions)
    for i = #versions, 1, -1 do
      source = ([[
        local cuda = require "cuda"
        local function save() local file <close> = io.open(%q, "w") file:write(%q) end
        %s]]):format(path, source, versions[i])
    end
    support.write_file(path, source)
    local output = run(path, "30")
    for _, text in ipairs {
      "in update", "has reclaimed this buffer", "not a string", "index 5 is out of range 1..4",
      "still\t3.0", "near 'not'",
    } do
      assert.matches(text, output, 1, true)
    end
  end)
end)
