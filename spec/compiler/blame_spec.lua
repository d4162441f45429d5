local cuda = require "cuda"
local support = require "spec.support"

local ONE = { grid = 1, block = 1 }
local store = cuda.kernel(function(x, i) x[i] = 7 end)

local function new() return cuda.zeros(4, "int32") end

local function on(stream, fn, ...)
  local _ <close> = cuda.use(stream)
  return fn(...)
end

-- Stores at `index` of a buffer of four, which is out of range from 5 on.
local function launch(stream, index, x)
  x = x or on(stream, new)
  store:launch({ grid = 1, block = 1, stream = stream }, x, index)
  return x
end

local function fails_at(index, fn) support.raises(fn, "index " .. index .. " is out of range") end

-- Runs each function as a coroutine until all have ended, and gives what pcall does for each.
local function run_jobs(jobs, drive)
  local results, left = {}, #jobs
  for i, job in ipairs(jobs) do
    coroutine.wrap(function()
      results[i] = { pcall(job) }
      left = left - 1
    end)()
  end
  while left > 0 do (drive or cuda.poll)() end
  return results
end

local function job(index, stream)
  return function()
    local own = stream or cuda.stream()
    local x = launch(own, index)
    own:await()
    return on(own, x.sum, x)
  end
end

local function check_jobs(indices, results)
  for i, index in ipairs(indices) do
    if index <= 4 then
      assert.are.same({ true, 7 }, results[i])
    else
      assert.matches("index " .. index .. " is out of range", results[i][2])
    end
  end
end

describe("the error of a Lua kernel", function()
  local bad, good
  before_each(function() bad, good = cuda.stream(), cuda.stream() end)
  after_each(function() cuda.synchronize() end)

  for name, make in pairs {
    ["streams of their own, polled"] = function() return nil, cuda.poll end,
    ["streams of their own, synchronized"] = function() return nil, cuda.synchronize end,
    ["one stream"] = function() return cuda.stream(), cuda.poll end,
  } do
    it("goes to each job that failed, and to no other, on " .. name, function()
      local indices, jobs = {}, {}
      local stream, drive = make()
      for i = 1, 40 do
        indices[i] = i % 3 == 1 and 4 or 4 + i
        jobs[i] = job(indices[i], stream)
      end
      check_jobs(indices, run_jobs(jobs, drive))
    end)
  end

  it("passes by the waits and reads of another stream", function()
    local x, y = launch(bad, 5), launch(good, 4)
    bad:callback(function() end)
    good:synchronize()
    good:record():synchronize()
    assert.is_true(good:query() and y:ready())
    assert.are.equal(7, y[4])
    assert.are.equal(7, on(good, y.sum, y))
    fails_at(5, function() return x[1] end)
  end)

  it("passes by an event before it, and reads of other data on its stream", function()
    local before = launch(bad, 4)
    local event = bad:record()
    launch(bad, 5)
    local after = launch(bad, 4)
    event:synchronize()
    assert.are.equal(14, on(bad, function() return (before + after):sum() end))
    fails_at(5, function() bad:synchronize() end)
  end)

  it("passes by other rows of the buffer, and readers of its inputs", function()
    local m, where = cuda.zeros({ 2, 4 }, "int32"), cuda.array { 5 }
    cuda.kernel(function(row) row[where[1]] = 1 end):launch({ threads = 1, stream = bad }, m[1])
    launch(good, 4, m[2])
    on(good, where.fill, where, 1)
    assert.are.same({ 7, 1 }, { m[2][4], where[1] })
    fails_at(5, function() return m:totable() end)
  end)

  it("passes by a job that shares the stream for downloads", function()
    local copies = {}
    for i, x in ipairs { launch(bad, 5), launch(good, 4) } do
      copies[i] = cuda.empty(4, "int32", { memory = "pinned" })
      copies[i]:copy_from(x, { stream = cuda.device().download_stream })
    end
    assert.are.equal(7, copies[2][4])
    fails_at(5, function() return copies[1][4] end)
  end)

  it("follows the results through streams and operations, though those between are gone", function()
    for _, is_seen_early in ipairs { false, true } do
      local x = launch(bad, 5)
      if is_seen_early then launch(good, 4):totable() end
      for _ = 1, 3 do
        local stream <close> = cuda.stream()
        local last <close> = x
        x = on(stream, function() return (last + 1):clone():cumsum() end)
      end
      fails_at(5, function() return x:sum() end)
    end
  end)

  it("does not cling to memory that is used again", function()
    require("spec.support").run_well [[
      cuda._require("cuda.native").keep_spares()
      local x = cuda.zeros(4, "int32")
      cuda.kernel(function(y) y[5] = 1 end):launch(1, x)
      x:close()
      assert(cuda.ones(4, "int32"):sum() == 4)
      assert(select(2, pcall(cuda.synchronize)):find("index 5 is out of range"))]]
  end)

  it("goes to a stream that was made to wait for its own", function()
    launch(bad, 5)
    good:wait(bad)
    fails_at(5, function() good:synchronize() end)
    launch(bad, 6)
    good:wait(bad:record())
    fails_at(6, function() good:record():synchronize() end)
  end)

  it("is kept for each stream that failed", function()
    local x = launch(bad, 5)
    launch(good, 6)
    launch(cuda.stream(), 7)
    fails_at(6, function() good:synchronize() end)
    fails_at(5, function() return x[1] end)
    fails_at(7, cuda.synchronize)
  end)

  it("is found among thousands of launches that nothing has waited for", function()
    local x, y, z = new(), new(), new()
    for i = 1, 3000 do
      launch(good, 4, i % 2 == 0 and x or y)
      launch(bad, 4 + i, z)
      if i == 2000 then launch(cuda.current_stream(), -1) end
    end
    assert.are.equal(7, x[4])
    fails_at("-1", function() cuda.current_stream():synchronize() end)
    fails_at(5, function() return z[1] end)
  end)

  it("belongs to the stream on which a graph is replayed, and to its results", function()
    local function record(index)
      local x = new()
      return cuda.graph(function() store:launch(ONE, x, index) end), x
    end
    local failing, x = record(5)
    local sound, y = record(4)
    for _, ask in ipairs { function() bad:synchronize() end, function() return (x * 2)[1] end } do
      failing:launch(bad)
      sound:launch(good)
      good:synchronize()
      assert.are.equal(7, y[4])
      fails_at(5, ask)
    end
  end)

  it("follows its results through a graph, and reaches an event that a graph records", function()
    local x, y, event = new(), new(), cuda.event()
    local copy = cuda.graph(function() y:copy_from(x) end)
    launch(bad, 5, x)
    copy:launch(good)
    fails_at(5, function() return y[1] end)
    cuda.graph(function()
      store:launch(ONE, x, 6)
      event:record(nil, { external = true })
    end):launch(bad)
    fails_at(6, function() event:synchronize() end)
  end)

  it("stays for the job that awaits it when another reads its results", function()
    local x = new()
    check_jobs({ 5, 5 }, run_jobs {
      function()
        launch(bad, 5, x)
        bad:await()
      end,
      function() return x[1] end,
    })
  end)

  it("is raised by a poll once the coroutine that awaited it is closed", function()
    local thread = coroutine.create(job(5, bad))
    coroutine.resume(thread)
    coroutine.close(thread)
    fails_at(5, function() repeat cuda.poll() until false end)
  end)

  it("ends a job that does not catch it at a poll, and not at another job's wait", function()
    local thread = coroutine.create(job(5, bad))
    coroutine.resume(thread)
    repeat good:synchronize() until coroutine.status(thread) == "dead"
    fails_at(5, cuda.poll)
  end)

  it("goes to stderr if the state closes before anybody is told", function()
    local output = support.run_well [[
      local cuda = package.loadlib(os.getenv("LUACUDA_BUILD") .. "/cuda.so", "luaopen_cuda")()
      local store = cuda.kernel(function(x, i) x[i] = 7 end)
      for i = 5, 7 do store:launch({ threads = 1, stream = cuda.stream() }, cuda.zeros(4), i) end
      print(select(2, pcall(cuda.synchronize)):match "index %d")
      io.stdout:flush()]]
    assert.matches("^index 5\n" .. ("luacuda: [^\n]*index [67] [^\n]*\n"):rep(2) .. "$", output)
    assert.matches("index 6.*index 7", output)
  end)
end)
