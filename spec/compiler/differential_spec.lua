local differential = require "spec.compiler.differential"

describe("a generated program", function()
  for first = 1, 300, 50 do
    it(("does in a kernel what it does in plain Lua (seeds %d to %d)"):format(first, first + 49),
      function()
        for seed = first, first + 49, differential.BATCH do
          assert.are.same({}, differential.run(seed, differential.BATCH))
        end
      end)
  end
end)
