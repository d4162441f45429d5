-- Reading and writing through masks and positions, beside CuPy and PyTorch (indexing.py).

local cuda = require "cuda"
local measure = require "measure"

local WIDTH = 256

---`x` and `values` have one shape, and `order` has each position of their first axis once.
---@class bench.Picks
---@field x cuda.Buffer
---@field values cuda.Buffer
---@field order cuda.Buffer
---@field bins cuda.Buffer as many positions, each of which comes 16 times
---@field mask cuda.Buffer true for half of the elements

---@param shape integer[]
---@return bench.Picks
local function inputs(shape)
  local random <close> = cuda.random(1)
  local values, order = random:uniform(shape, "float32"), random:uniform(shape[1]):argsort()
  return {
    x = cuda.zeros(shape, "float32"), values = values, order = order,
    bins = ((order + 15) // 16):clone(), mask = values:gt(0.5):clone(),
  }
end

---@param of bench.Picks
local function take(of) return of.values[of.order] end

---@param of bench.Picks
---@param taken cuda.Buffer
local function is_taken(of, taken)
  return taken[{ { -1, -1 } }]:eq(of.values[of.order[#of.x]]):all()
end

---@param of bench.Picks
local function put(of) of.x[of.order] = of.values end

---@param of bench.Picks
local function is_put(of) return of.x[of.order]:eq(of.values):all() end

---A name, a title, the work, a test of its first result, and whether it moves rows.
---@type [string, string, (fun(of: bench.Picks): cuda.Buffer?), function, boolean?][]
local CASES = {
  { "take", "x[positions]", take, is_taken },
  { "take_rows", "x[positions], rows of 256", take, is_taken, true },
  { "put", "x[positions] = values (the peers leave repeats to chance)", put, is_put },
  { "put_rows", "x[positions] = values, rows of 256", put, is_put, true },
  { "add_at", "x:add_at(positions, values)", function(of) of.x:add_at(of.bins, of.values) end,
    function(of) return math.abs(of.x:sum() / of.values:sum() - 1) < 1e-3 end },
  { "mask", "x[mask]", function(of) return of.values[of.mask] end,
    function(of, kept) return #kept == of.mask:sum() and kept:min() > 0.5 end },
  { "mask_fill", "x[mask] = 1", function(of) of.x[of.mask] = 1 end,
    function(of) return of.x:eq(of.mask):all() end },
}

---@type bench.Row[]
local rows = {}
for _, case in ipairs(CASES) do
  local name, title, work, is_right, has_rows = table.unpack(case)
  for _, size in ipairs { { "small", 10, 1000 }, { "large", 26, 10 } } do
    local label, exponent, calls = table.unpack(size)
    table.insert(rows, {
      name = name .. "_" .. label, title = ("%s, 2^%d float32"):format(title, exponent),
      peers = { "cupy", "torch" },
      setup = function()
        local count = 1 << exponent
        local of = inputs(has_rows and { count // WIDTH, WIDTH } or { count })
        assert(is_right(of, work(of)), "wrong result")
        return measure.warmed_up(function()
          return measure.wall(calls, function()
            for _ = 1, calls do work(of) end
          end)
        end)
      end,
    })
  end
end
return rows
