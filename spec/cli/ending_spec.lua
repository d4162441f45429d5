local support = require "spec.support"
local terminal = require "spec.cli.terminal"

local GREETS = [[cuda.kernel '#include <stdio.h>\n__global__ void k() { printf("ran\\n"); }']]
  .. ":launch { grid = 1, block = 1 } "
local FAILS = "local x = cuda.zeros(2) cuda.kernel(function(x) x[3] = 1 end):launch(1, x) "

describe("work that is queued when a script ends", function()
  for ending, status in pairs {
    [""] = 0,
    ["os.exit(0)"] = 0,
    ["os.exit(3, true)"] = 3,
    ["error('no')"] = 1,
  } do
    it(("runs, with its callbacks, after '%s'"):format(ending), function()
      local output, code = support.run(
        GREETS .. "cuda.device().stream:callback(function() print 'called' end) " .. ending
      )
      assert.matches("ran\n.*called\n$", output)
      assert.are.equal(status, code)
    end)

    it(("has its error reported once after '%s'"):format(ending), function()
      local output, code = support.run(FAILS .. ending)
      assert.are.equal(
        1,
        select(2, output:gsub("script.lua:1: index 3 is out of range", "")),
        output
      )
      assert.are.equal(math.max(status, 1), code)
    end)
  end

  it(
    "may call os.exit from a callback",
    function()
      assert.are.same(
        { "", 4 },
        { support.run("cuda.device().stream:callback(function() os.exit(4) end)") }
      )
    end
  )
end)

describe("a kernel that prints into a closed pipe", function()
  local function status_of(code)
    local script = [[k = cuda.kernel '#include <stdio.h>\n__global__ void k(bool again) { ]]
      .. [[do printf("line\\n"); while (again); }' ]] .. code
    local command = "{ timeout 60 env --default-signal=PIPE %s -lcuda -e %s; echo $? >&2; } | true"
    command = command:format(support.quote(os.getenv("LUACUDA")), support.quote(script))
    return (support.shell(command))
  end

  it("ends the script by SIGPIPE, as print does", function()
    assert.equal("141\n", status_of("while true do k:launch(1, false) cuda.synchronize() end"))
  end)

  support.it_on_cpu("ends it even if the kernel would never end", function()
    assert.equal("141\n", status_of("k:launch({ grid = 64, block = 1 }, true)"))
  end)
end)

describe("Ctrl-C in a script", function()
  local function interrupt(code)
    local steps = { { "", "ready" }, { "\3", terminal.END } }
    local outputs, status = terminal.run(steps, { "-lcuda", "-e", code })
    return outputs[#outputs], status
  end

  for place, code in pairs {
    ["a loop"] = "print 'ready' while true do end",
    ["a coroutine"] = "coroutine.wrap(function() print 'ready' while true do end end)()",
    ["a coroutine that another keeps resuming"] = [[coroutine.wrap(function() while true do
      coroutine.resume(coroutine.create(function() print 'ready' while true do end end))
      end end)()]],
    ["a coroutine that cuda.poll resumed"] = [[coroutine.wrap(function()
      cuda.device().stream:await() print 'ready' while true do end end)()
      while true do cuda.poll() end]],
    ["a wait for a kernel that never ends"] = terminal.ENDLESS
      .. "print 'ready' cuda.synchronize()",
    ["the wait at its end"] = terminal.ENDLESS .. "print 'ready'",
  } do
    it("stops " .. place, function()
      local output, status = interrupt(code)
      assert.matches("interrupted!", output)
      assert.are.equal(1, status)
    end)
  end

  for ending, expected in pairs {
    ["compile()"] = 1,
    ["print(pcall(compile))"] = 0,
    ["print(pcall(compile)) os.exit(3)"] = 3,
    ["print(pcall(compile)) os.exit(4, true)"] = 4,
  } do
    it(("stops a long compile, and leaves no file, in '%s'"):format(ending), function()
      local folder <close> = support.temporary_folder()
      local script = [=[
        cuda.module "__global__ void first() {}"
        function compile()
          sender = io.popen "sleep 0.3; kill -INT $PPID"
          cuda.module [[
            #include <math.h>
            #define EIGHT(s) s s s s s s s s
            __global__ void k(float *x) { EIGHT(EIGHT(EIGHT(EIGHT(*x = sinf(*x); x++;)))) }]]
        end ]=]
      local output, status = support.shell(
        ("TMPDIR=%s timeout -s KILL 60 %s -lcuda -e %s"):format(
          support.quote(folder.path),
          support.quote(os.getenv("LUACUDA")),
          support.quote(script .. ending)
        )
      )
      assert.matches("interrupted!", output)
      assert.are.equal(expected, status)
      assert.are.equal("", (support.shell("ls -A " .. support.quote(folder.path))))
    end)
  end

  it("keeps what was written to files", function()
    local folder <close> = support.temporary_folder()
    local path = folder.path .. "/log"
    interrupt(("f = io.open(%q, 'w') f:write 'kept' print 'ready' while true do end"):format(path))
    assert.are.equal("kept", support.read_file(path))
  end)

  it("can be caught, and the second one ends the process", function()
    local code = "print(pcall(function() print 'ready' while true do end end)) while true do end"
    local outputs, status = terminal.run(
      { { "", "ready" }, { "\3", "interrupted!" }, { "\3", terminal.END } },
      { "-e", code }
    )
    assert.matches("false\t.*interrupted!", outputs[2])
    assert.are.equal(-2, status)
  end)
end)
