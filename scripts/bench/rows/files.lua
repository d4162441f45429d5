-- Loading a file that is in the page cache.

local cuda = require "cuda"
local measure = require "measure"

local COUNT = 1 << 28

---@return fun(): number
local function load_npy()
  local name = os.tmpname()
  local file = setmetatable({ path = name .. ".npy" }, {
    __gc = function(self)
      os.remove(self.path)
    end,
  })
  os.remove(name)
  cuda.range(1, COUNT, 1, "int32"):save(file.path)
  return function()
    local x
    local seconds = measure.wall(1, function()
      x = cuda.load(file.path)
    end)
    assert(x[COUNT // 3] == COUNT // 3 and x[COUNT] == COUNT, "wrong result")
    x:close()
    return seconds
  end
end

return {
  {
    name = "npy",
    title = "a 1 GiB .npy from the page cache to the device",
    setup = load_npy,
    peers = { "cupy" },
    bytes = 4 * COUNT,
    target = 1 / 3,
    rounds = 3,
  },
}
