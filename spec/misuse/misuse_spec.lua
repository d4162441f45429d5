local cuda = require "cuda"
local support = require "spec.support"

-- In a folder of its own, since any string can end up as the name of a trace. MALLOC_PERTURB_ keeps
-- freed memory from looking right.
local COMMAND = [[ln -s "$PWD/spec" %s && cd %s &&
  MISUSE_FOLDER=$PWD LUACUDA_CPU_DEVICES=2 MALLOC_PERTURB_=165 "$LUACUDA" -l spec.misuse.%s -e '']]

local function run(trial)
  local folder <close> = support.temporary_folder()
  local path = support.quote(folder.path)
  local output, status = support.shell(COMMAND:format(path, path, trial))
  assert.are.equal(0, status, output)
  assert.is_true(tonumber(output:match("^(%d+) calls\n$")) > 500, output)
end

describe("every function, method, operator and field", function()
  it("refuses a value of the wrong kind, wherever it stands", function() run("arguments") end)

  it("refuses an argument too many, unless it is nil", function() run("extras") end)

  it("gives its result although each call brings a full collection", function()
    run("collection")
  end)

  -- The checks are the same on a GPU, where each of the thousands of resets takes a long time.
  support.it_on_cpu("survives metamethods and finalizers that raise, yield or close", function()
    run("interference")
  end)
end)

describe("an option's table", function()
  it("is refused where some of it would go unread", function()
    local x, kernel = cuda.ones { 2, 2 }, cuda.kernel "__global__ void k() {}"
    local function proxy(real)
      return setmetatable({}, { __index = real, __len = function() return #real end })
    end
    local function refused(name, fn) support.raises(fn, ("bad option '%s'"):format(name)) end
    refused("axis", function() x:sum { axis = proxy { 1 } } end)
    refused("options", function() cuda.module("", { options = proxy { "-DN" } }) end)
    for _, uses in ipairs { proxy { x }, { input = x }, { [2] = x } } do
      refused("uses", function() kernel:launch { threads = 1, uses = uses } end)
    end
  end)
end)
