-- Trains a small neural network to tell two spirals apart, and draws what it learnt in train.png.

package.path = arg[0]:match("^(.-)[^/]*$") .. "lib/?.lua;" .. package.path
local cuda, progress = require "cuda", require "progress"

local batch, hidden, steps, turns, side = 1024, 128, 5000, 2.5, 720
if cuda.device().is_cpu then batch, hidden, steps, turns, side = 64, 16, 150, 0.75, 96 end
local RATE, MOMENTUM = 0.05, 0.95
local random = cuda.random(1)

---Fresh points on the spirals, and for each a 1 or a -1 that says which.
---@return cuda.Buffer points, cuda.Buffer labels
local function examples()
  local x, y, labels = cuda.map(function(along, coin, across)
    local r, label = math.sqrt(along), cuda.float32(coin < 0.5 and 1 or -1)
    local angle = 2 * math.pi * turns * r + 1.6 * across
    return 3 * label * r * math.cos(angle), 3 * label * r * math.sin(angle), label
  end, random:uniform({ batch, 1 }, "float32"), random:uniform({ batch, 1 }, "float32"),
    random:uniform({ batch, 1 }, "float32"))
  return cuda.concat({ x, y }, { axis = 2 }), labels
end

---@alias Parameter {value: cuda.Buffer, velocity: cuda.Buffer}

---@param inputs integer
---@param outputs integer
---@return Parameter
local function parameter(inputs, outputs)
  local value = random:normal({ inputs, outputs }, "float32") * (inputs + 1) ^ -0.5
  return { value = value, velocity = cuda.zeros(value.shape, "float32") }
end

local sizes, weights, biases = { 2, hidden, hidden, 1 }, {}, {}
for i = 1, #sizes - 1 do
  weights[i], biases[i] = parameter(sizes[i], sizes[i + 1]), parameter(1, sizes[i + 1])
end

---@param points cuda.Buffer
---@return cuda.Buffer[] layers from the points to the answers, which lie between -1 and 1
local function forward(points)
  local layers = { points }
  for i, weight in ipairs(weights) do
    layers[i + 1] = (layers[i]:matmul(weight.value) + biases[i].value):tanh()
  end
  return layers
end

---@param p Parameter
---@param gradient cuda.Buffer
local function descend(p, gradient)
  p.velocity:assign(MOMENTUM * p.velocity - RATE / batch * gradient)
  p.value:assign(p.value + p.velocity)
end

-- A whole step is one graph. Each replay draws new examples.
local step <close> = cuda.graph(function()
  local points, labels = examples()
  local layers = forward(points)
  local slope = layers[#layers] - labels -- of the cross-entropy, at the last layer's sum
  for i = #weights, 1, -1 do
    local earlier = i > 1 and slope:matmul(weights[i].value:transpose()) * (1 - layers[i] ^ 2)
    descend(weights[i], layers[i]:transpose():matmul(slope))
    descend(biases[i], slope:sum { axis = 1, keepdims = true })
    slope = earlier or slope
  end
end)

local start = cuda.clock()
for _ in progress("training", steps) do step:launch() end
cuda.synchronize()
local seconds = cuda.clock() - start

local points, labels = examples()
local answers, right = forward(points)[#sizes]:totable(), 0
for i, label in ipairs(labels:totable()) do
  if label[1] * answers[i][1] > 0 then right = right + 1 end
end
print(("%d steps in %.2f s: %d of %d unseen points are right"):format(steps, seconds, right, batch))
assert(right > 0.9 * batch, "the network did not learn")

local plane, ticks = cuda.empty({ side, side, 2 }, "float32"), cuda.linspace(-3, 3, side, "float32")
plane[{ {}, {}, 1 }], plane[{ {}, {}, 2 }] = ticks, ticks[{ {}, cuda.new_axis }]
cuda.map(function(answer, tint) return cuda.uint8(140 + answer * tint) end,
  forward(plane:reshape { -1, 2 })[#sizes], cuda.array { 110, 30, -60 })
  :reshape { side, side, 3 }:save("train.png")
print("wrote train.png")
