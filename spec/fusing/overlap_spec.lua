local cuda = require "cuda"
local fusing = require "spec.fusing.support"

fusing.prepare(_ENV)

---A range of `count` positions among `length`, in either direction.
---@param length integer
---@param count integer
---@return integer[]
local function any_range(length, count)
  local step = math.random(count > 1 and (length - 1) // (count - 1) or 1)
  local first = math.random(length - step * (count - 1))
  local last = first + step * (count - 1)
  return math.random(3) == 1 and { last, first, -step } or { first, last, step }
end

---@param range integer[]
---@param i integer
---@return integer
local function position(range, i) return range[1] + (i - 1) * range[3] end

describe("a write between the elements that an expression reads", function()
  it("needs no copy for the red or the black points of a grid", function()
    for _, side in ipairs { 64, 65 } do
      local u, points = fusing.input { side, side }, { 2, 62, 2 }
      local before, after = { 1, 61, 2 }, { 3, 63, 2 }
      local old = u:totable()
      fusing.queues({ "fused: add, add, add" }, function()
        u[{ points, points }] = u[{ before, points }] + u[{ after, points }]
          + u[{ points, before }] + u[{ points, after }]
      end)
      assert.are.equal(old[3][6] + old[5][6] + old[4][5] + old[4][7], u[4][6])
    end
  end)

  it("gives the values of plain Lua, however the views cross", function()
    math.randomseed(1)
    for round = 1, 1500 do
      fusing.tune(round % 2 == 0 and "wait" or "plain")
      local height, width = math.random(4, 7), math.random(4, 8)
      local m = cuda.range(1, height * width, 1, "int32"):reshape { height, width }
      local old, expected = m:totable(), m:totable()
      local rows, columns = math.random(3), math.random(3)
      local to = { any_range(height, rows), any_range(width, columns) }
      local from = { any_range(height, rows), any_range(width, columns) }
      local seen = { any_range(height, 2), any_range(width, 2) }
      local kept = fusing.passed_through(m[seen] * 3)
      m[to] = m[from] * 2 + 100
      for i = 1, rows do
        for j = 1, columns do
          expected[position(to[1], i)][position(to[2], j)] =
            old[position(from[1], i)][position(from[2], j)] * 2 + 100
        end
      end
      assert.are.same(expected, m:totable())
      for i, row in ipairs(kept:totable()) do
        for j, value in ipairs(row) do
          assert.are.equal(3 * old[position(seen[1], i)][position(seen[2], j)], value)
        end
      end
    end
  end)

  it("sees a narrower dtype that lies inside the elements", function()
    for byte = 1, 8 do
      local x = cuda.zeros(16, "uint32")
      local kept = fusing.passed_through(x[{ { 1, -1, 2 } }] + 1)
      x:view("uint8")[{ { byte, -1, 8 } }] = cuda.ones(8, "uint8") * 3
      assert.are.equal(8, kept:sum())
      assert.are.equal(8 * (3 << (byte - 1) % 4 * 8), x:sum())
    end
  end)
end)
