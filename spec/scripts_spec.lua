local support = require "spec.support"

-- Each script checks its own result.
describe("the script", function()
  local top = support.shell("pwd"):gsub("\n$", "")

  local function run(path)
    local folder <close> = support.temporary_folder()
    local quote = support.quote
    local output, status = support.shell(
      ("cd %s && %s %s"):format(
        quote(folder.path),
        quote(os.getenv("LUACUDA")),
        quote(top .. "/" .. path)
      )
    )
    assert.equal(0, status, output)
    assert.matches("%S", output)
  end

  for path in support.shell("ls scripts/*.lua"):gmatch("[^\n]+") do
    it(path .. " runs well from any folder", function() run(path) end)
  end
end)
