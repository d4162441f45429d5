-- Runs the cases of the C hosts, whose sources are in hosts/.

local assert = require "luassert"
local support = require "spec.support"

local hosts = {}

local PROGRAM = support.quote(os.getenv("LUACUDA_BUILD") .. "/spec/embed/run_hosts")
local SKIPPED = 77

-- The shell command for a case of hosts/FILE.c; any further words are the case's arguments.
function hosts.command(...)
  local words = { PROGRAM }
  for i, word in ipairs { ... } do
    words[i + 1] = support.quote(word)
  end
  return table.concat(words, " ")
end

-- Makes a spec of each case of hosts/FILE.c. Where `custom` has a function for a case's name, the
-- spec calls it with `run([environment])`, which asserts success and returns the output.
-- `spec` is the calling file's _ENV: only its `pending` can end a spec that is running.
function hosts.cases(spec, file, custom)
  local listing, status = support.shell(hosts.command(file))
  assert.is_true(status == 0 and listing ~= "", listing)
  for name, sentence in listing:gmatch("(%S+) ([^\n]*)") do
    spec.it(sentence, function()
      local function run(environment)
        local output, code = support.shell((environment or "") .. " " .. hosts.command(file, name))
        output = output:gsub(".*\r", "")
        if code == SKIPPED then
          spec.pending(output:match("[^\n]*"))
        end
        assert.are.equal(0, code, output)
        return output
      end
      local body = custom and custom[name] or function() run() end
      body(run)
    end)
  end
end

return hosts
