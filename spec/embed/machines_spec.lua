local hosts = require "spec.embed.support"

describe("on another machine, luacuda", function()
  hosts.cases(_ENV, "machines")
end)
