local hosts = require "spec.embed.support"

local function on_a_large_card(run) run "LUACUDA_CPU_MEMORY=141G" end

describe("a script whose host never polls", function()
  hosts.cases(_ENV, "pacing", { unused = on_a_large_card, moving = on_a_large_card })
end)
