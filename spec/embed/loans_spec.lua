local hosts = require "spec.embed.support"

describe("luacuda_lend", function()
  hosts.cases(_ENV, "loans")
end)
