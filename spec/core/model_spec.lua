local support = require "spec.support"

local SEEDS = tonumber(os.getenv("MODEL_SEEDS") or "40")

describe("random programs of launches, copies, graphs, closes and collections", function()
  it("give the result of running in order", function() require "spec.core.model"(1, SEEDS, 300) end)

  it(
    "do so across three devices",
    function()
      support.run_well(("require 'spec.core.model'(1001, %d, 300)"):format(1000 + SEEDS), {
        LUACUDA_DEVICE = "cpu",
        LUACUDA_CPU_DEVICES = 3,
      })
    end
  )
end)
