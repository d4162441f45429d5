local cuda = require "cuda"
local support = require "spec.compiler.support"

local FUNCTIONS = [[
  local function find(x, n) for i = 1, #x do if x[i] > n then return i, x[i] end end end
  local function given(value, default) if value == nil then return default end return value end
]]

describe("a variable of a Lua kernel that is nil on some paths", function()
  for _, body in ipairs {
    "local found for i = 1, #x do if x[i] > n then found = true break end end "
      .. "out[1], out[2] = found and 1 or 0, (not found) == true and 1 or 0",
    "local flag if n > 0 then flag = n > 5 end out[1] = flag == nil and 1 or flag and 2 or 3 "
      .. "out[2] = flag == false and 1 or 0",
    "local best, at for i = 1, #x do if x[i] > n and (not best or x[i] < best) then "
      .. "best, at = x[i], i end end out[1] = best or -1 if at ~= nil then out[2] = x[at] end",
    "local last for i = 1, #x do if last then out[i] = x[i] - last end last = x[i] end",
    "local v = 0 for i = 1, #x do out[i] = v or -1 if x[i] > n then v = nil else v = i end end",
    "local i, v = find(x, n) out[1], out[2] = i or 0, given(v, 0.5) out[3] = i == 1 and 1 or 0",
    "local v if n > 0 then v = 0 end out[1] = v == 0 and 1 or 0 out[2] = v and 1 or 0",
    "local i = find(x, n) while i do out[i] = out[i] + 1 i = find(x, x[i]) end",
  } do
    it("means what it does in Lua: " .. body, function()
      local fn = support.load(FUNCTIONS .. "return function(out, x, n) " .. body .. " end")
      local x = { 4, 2.5, 7, 1 }
      for _, n in ipairs { 0, 3, 6, 9 } do
        local expected = { 0, 0, 0, 0 }
        fn(expected, x, n)
        assert.are.same(expected, support.results("float64", 4, fn, cuda.array(x, "float64"), n))
      end
    end)
  end
end)
