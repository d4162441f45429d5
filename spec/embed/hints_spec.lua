local hosts = require "spec.embed.support"

describe("a hint, which changes no result,", function()
  hosts.cases(_ENV, "hints")
end)
