local hosts = require "spec.embed.support"

describe("handing buffers to a host", function()
  hosts.cases(_ENV, "exports")
end)
