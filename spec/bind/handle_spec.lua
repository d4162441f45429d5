local cuda = require "cuda"
local support = require "spec.support"

describe("the module", function()
  it("gives nil for an unknown field, so that a script can ask for a function", function()
    assert.is_nil(cuda.no_such_function)
  end)
end)

describe("pairs of a handle", function()
  it("visits its fields", function()
    local stream, fields = cuda.stream { blocking = true }, {}
    for name, value in pairs(stream) do fields[name] = value end
    assert.same(
      { blocking = true, priority = 0, device = cuda.device(), handle = stream.handle }, fields)
  end)

  it("raises once it is closed", function()
    local event = cuda.event()
    event:close()
    support.raises(function() return pairs(event) end, "closed event")
  end)
end)
