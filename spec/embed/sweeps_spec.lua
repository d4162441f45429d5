local hosts = require "spec.embed.support"

describe("in each step of the scenario, luacuda", function()
  hosts.cases("sweeps")
end)
