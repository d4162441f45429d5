local hosts = require "spec.embed.support"
local model = require "spec.fusing.model"

local SEEDS, WAITING_SHARE = 300, 0.1

describe("a generated program of array math, writes, streams and graphs", function()
  for first = 1, SEEDS, 100 do
    it(("has the bits and errors that it has unfused (seeds %d to %d)"):format(first, first + 99),
      function() model.run(first, 100, WAITING_SHARE) end)
  end

  hosts.cases(_ENV, "fusing")
end)
