local cuda = require "cuda"
local support = require "spec.support"

local raises = support.raises

describe("finding a device", function()
  it("gives one handle by ordinal, UUID or needs", function()
    local device = cuda.devices()[1]
    assert.equal(0, device.ordinal)
    assert.matches("^GPU%-%x+%-%x%x%x%x%-%x%x%x%x%-%x%x%x%x%-%x+$", device.uuid)
    assert.equal(device, cuda.device())
    assert.equal(device, cuda.device(0))
    assert.equal(device, cuda.device(device.uuid:upper()))
    assert.equal(
      device,
      cuda.device { min_memory = device.total_memory, min_capability = device.compute_capability }
    )
    assert.matches(device.name, tostring(device), 1, true)
  end)

  it("says what there is when nothing fits", function()
    raises(function() cuda.device(#cuda.devices()) end, "the ordinals here are 0..")
    raises(function() cuda.device("nonsense") end, "'nonsense'")
    raises(function() cuda.device { min_capability = 99 } end, "99")
  end)

  it("touches no driver until then", function()
    local output, status = support.run(
      [[print "loaded" io.flush() cuda.poll() cuda.device()]],
      { LUACUDA_DEVICE = "tpu" }
    )
    assert.equal(1, status)
    assert.matches("^loaded\n.*LUACUDA_DEVICE is 'tpu'; it must be gpu, cpu or auto", output)
  end)
end)

describe("cuda.use", function()
  it("holds until its guard is closed, not until it is collected", function()
    local outer, inner = cuda.stream(), cuda.stream()
    do
      local _ <close> = cuda.use(outer)
      cuda.use(inner)
      collectgarbage()
      assert.equal(inner, cuda.current_stream())
    end
    assert.equal(cuda.device().stream, cuda.current_stream())
  end)

  it("is each coroutine's own, and one that has not chosen follows the main thread", function()
    local theirs, mine = cuda.stream(), cuda.stream()
    local next_stream = coroutine.wrap(function()
      coroutine.yield(cuda.current_stream())
      do
        local _ <close> = cuda.use(theirs)
        coroutine.yield(cuda.current_stream())
      end
      coroutine.yield(cuda.current_stream())
    end)
    local _ <close> = cuda.use(mine)
    assert.equal(mine, next_stream())
    assert.equal(theirs, next_stream())
    assert.equal(mine, cuda.current_stream())
    assert.equal(mine, next_stream())
  end)

  it("refuses work while the current stream is closed", function()
    local stream = cuda.stream()
    local _ <close> = cuda.use(stream)
    stream:close()
    raises(function() cuda.zeros(1) end, "the current stream is closed")
    raises(function() cuda.use("gpu") end, "device or stream expected")
  end)
end)
