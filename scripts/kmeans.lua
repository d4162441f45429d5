-- Finds clusters of points by k-means: each point joins its nearest centre, and each centre moves
-- to the mean of its points.

local cuda = require "cuda"

local n, K = cuda.device().is_cpu and 2000 or 1000000, 8
local random = cuda.random(1)

-- The clusters lie round the corners of a cube.
local corners = cuda.range(0, K - 1):expand_dims(2) >> cuda.range(0, 2) & 1
local truth = (corners * 20):astype("float32")
local points = random:choice(truth, n) + random:normal({ n, 3 }, "float32")

---@param centres cuda.Buffer
---@return cuda.Buffer # the squared distance from each point to each centre
local function distances(centres)
  return (points:expand_dims(2) - centres):square():sum { axis = 3 }
end

-- Each new centre starts at the point that is furthest from the others.
local centres = random:choice(points, 1)
for _ = 2, K do
  local furthest = distances(centres):min({ axis = 2 }):argmax { keepdims = true }
  centres = cuda.concat { centres, points[furthest] }
end

local rounds = 0
repeat
  local before, labels = centres, distances(centres):argmin { axis = 2 }
  local sums = cuda.zeros { K, 3 }
  sums:add_at(labels, points)
  centres = (sums / labels:bincount({ length = K }):expand_dims(2)):astype("float32")
  rounds = rounds + 1
until cuda.allclose(centres, before, { atol = 1e-4 }) or rounds == 100

local gaps = (truth:expand_dims(2) - centres):abs():max({ axis = 3 }):min { axis = 2 }
assert(gaps:max() < 5 / math.sqrt(n / K), "wrong result")
print(("%d points, %d rounds: each centre is within %.3f of a corner")
  :format(n, rounds, gaps:max()))
