local hosts = require "spec.embed.support"

describe("in the scenario, luacuda", function()
  hosts.cases(_ENV, "sweeps")
end)
