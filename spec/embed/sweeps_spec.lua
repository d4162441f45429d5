local hosts = require "spec.embed.support"

describe("in the scenario, luacuda", function()
  hosts.cases("sweeps")
end)
