-- Runs the command on a pseudo-terminal, through terminal.py.

local assert = require "luassert"
local json = require "dkjson"
local support = require "spec.support"

local terminal = {}

-- Text that is never printed, so that a step which awaits it reads to the end.
terminal.END = "\0"

-- Queues a kernel that runs until flag[1] is set.
terminal.ENDLESS = "flag = cuda.zeros(1, 'int32', { memory = 'pinned' }) "
  .. "cuda.kernel '__global__ void spin(size_t flag) { while (!*(volatile int *)flag); }'"
  .. ":launch({ grid = 1, block = 1 }, flag.ptr) "

-- Each step is the keys to type and the text to wait for. Returns each step's output, and the exit
-- status, which is negative for a signal.
function terminal.run(steps, arguments, environment)
  local folder <close> = support.temporary_folder()
  local words = { "env", "-u", "NO_COLOR", "TERM=xterm", "LANG=C", "HOME=" .. folder.path }
  for name, value in pairs(environment or {}) do
    words[#words + 1] = name .. "=" .. value
  end
  words[#words + 1] = os.getenv("LUACUDA")
  table.move(arguments, 1, #arguments, #words + 1, words)
  for index, word in ipairs(words) do
    words[index] = support.quote(word)
  end

  local output, status = support.shell(
    ("%s spec/cli/terminal.py %s %s"):format(
      support.quote(os.getenv("PYTHON")),
      support.quote(support.write_file(folder.path .. "/steps", json.encode(steps))),
      table.concat(words, " ")
    )
  )
  assert.are.equal(0, status, output)
  local result = json.decode(output)
  for index, text in ipairs(result.outputs) do
    result.outputs[index] = text:gsub("\r", "")
  end
  return result.outputs, result.status
end

return terminal
