local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

describe("streams and events", function()
  it("tell whether their work is done", function()
    local stream = cuda.stream()
    local before = stream:record()
    local gate <close> = support.gate(stream)
    local after = cuda.event():record(stream)
    before:synchronize()
    assert.same({ true, false, false }, { before:query(), after:query(), stream:query() })
    gate:open()
    stream:synchronize()
    assert.same({ true, true }, { after:query(), stream:query() })
    assert.is_true(after:elapsed_ms(before) > 0)
  end)

  it("wait for an event or a stream when told to", function()
    local first, second, third = cuda.stream(), cuda.stream(), cuda.stream()
    local gate <close> = support.gate(first)
    second:wait(first:record())
    third:wait(first)
    assert.same({ false, false }, { second:query(), third:query() })
    gate:open()
    second:synchronize()
    assert.is_true(first:query())
  end)

  it("keep their options", function()
    local stream = cuda.stream { priority = -1, blocking = true }
    assert.same({ -1, true }, { stream.priority, stream.blocking })
    assert.equal(cuda.device(), stream.device)
    raises(function() cuda.stream { priority = 1000 } end, "bad option 'priority'", "to 0")
  end)

  it("give no time for an event that has none", function()
    raises(
      function() cuda.event():record():elapsed_ms(cuda.event()) end,
      "start event has not been recorded"
    )
    local untimed = cuda.event({ timing = false }):record()
    raises(function() untimed:elapsed_ms(untimed) end, "timing = false")
  end)

  it("leave a standing stream open when its handle is closed", function()
    local x = cuda.array { 1 }
    cuda.device().stream:close()
    assert.same({ 2 }, x:fill(2):totable())
    cuda.device().stream:synchronize()
  end)
end)

describe("cuda.time", function()
  it("warms up once, and waits for the work on every stream", function()
    local calls, x, stream = 0, cuda.zeros(1 << 20), cuda.stream()
    local seconds = cuda.time(function()
      local _ <close> = cuda.use(stream)
      calls = calls + 1
      x:fill(0)
    end, 3)
    assert.equal(4, calls)
    assert.is_true(seconds > 0 and stream:query())
    raises(function() cuda.time(print, 0) end, "bad argument #2 to 'time'")
  end)
end)

describe("callbacks", function()
  it("run in order, only inside a synchronize or a poll, and may read and queue", function()
    local stream, x, seen = cuda.stream(), cuda.zeros(1, "int32"), {}
    local _ <close> = cuda.use(stream)
    for i = 1, 300 do
      stream:callback(function(problem)
        assert.is_nil(problem)
        x[1] = x[1] + 1
        stream:synchronize()
        seen[#seen + 1] = i
      end)
    end
    assert.equal(0, x:fill(0)[1])
    assert.equal(0, #seen)
    stream:synchronize()
    assert.equal(300, x[1])
    for i = 1, 300 do
      assert.equal(i, seen[i])
    end
  end)

  it("wait for the work before them", function()
    local stream, ran = cuda.stream(), false
    local gate <close> = support.gate(stream)
    stream:callback(function() ran = true end)
    assert.equal(0, cuda.poll())
    gate:open()
    repeat
    until cuda.poll() == 1
    assert.is_true(ran)
  end)

  it("keep the rest due when one raises", function()
    local stream, ran = cuda.stream(), false
    stream:callback(function() error("first") end)
    stream:callback(function() ran = true end)
    raises(function() stream:synchronize() end, "first")
    assert.equal(1, cuda.poll())
    assert.is_true(ran)
  end)

  it("make the descriptor readable exactly while one is due", function()
    local function is_signalled()
      return support
        .read_file("/proc/self/fdinfo/" .. cuda.poll_fd())
        :match("eventfd%-count:%s*(%x+)") ~= "0"
    end
    assert.is_false(is_signalled())
    cuda.stream():callback(function() end)
    repeat
    until is_signalled()
    assert.equal(1, cuda.poll())
    assert.is_false(is_signalled())
  end)

  it("get the error of a stream that has faulted", function()
    local output = support.run_well [[
      local go = cuda.array({ 0 }, "int32", { memory = "pinned" })
      local stray = "__global__ void f(size_t go, int *p) { while (!*(volatile int *)go); *p = 1; }"
      cuda.kernel(stray):launch(1, go.ptr, cuda.null)
      cuda.device().stream:callback(function(problem) print("told", problem) end)
      go[1] = 1
      print(pcall(cuda.synchronize))]]
    assert.matches("told.*CUDA_ERROR_ILLEGAL_ADDRESS.*\nfalse", output)
  end)

  it(
    "still run when the script ends",
    function()
      assert.equal("ran\n", support.run_well [[cuda.stream():callback(function() print "ran" end)]])
    end
  )
end)

describe("stream:await", function()
  it("lets other coroutines go on, and a poll resumes it", function()
    local slow, quick, log = cuda.stream(), cuda.stream(), {}
    local gate <close> = support.gate(slow)
    for name, stream in pairs { slow = slow, quick = quick } do
      coroutine.wrap(function()
        stream:await()
        log[#log + 1] = name
      end)()
    end
    repeat
      cuda.poll()
    until log[1]
    gate:open()
    repeat
      cuda.poll()
    until log[2]
    assert.same({ "quick", "slow" }, log)
  end)

  it("yields again when a scheduler resumes it too soon, and is not resumed twice", function()
    local stream, stage = cuda.stream(), 0
    local gate <close> = support.gate(stream)
    local resume = coroutine.wrap(function()
      stream:await()
      stage = 1
      coroutine.yield()
      stage = 2
    end)
    resume()
    resume()
    assert.equal(0, stage)
    gate:open()
    repeat
      resume()
    until stage == 1
    cuda.synchronize()
    assert.equal(1, stage)
  end)

  it(
    "waits when there is no coroutine to yield",
    function()
      assert.equal(
        "true\n",
        support.run_well [[
      local stream = cuda.device().stream
      cuda.zeros(1 << 20)
      stream:await()
      print(stream:query())]]
      )
    end
  )
end)
