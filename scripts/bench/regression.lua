-- A whole process that fits a logistic regression to made-up data, and checks the fit.

local cuda = require "cuda"

local COUNT, FEATURES, STEPS, RATE = 1000, 10, 100, 0.5
local random = cuda.random(1)
local x = 3 * random:normal({ COUNT, FEATURES }, "float32") + 1
local truth = random:normal(FEATURES, "float32")
x = x - x:mean { axis = 1 }
x = x / (x ^ 2):mean { axis = 1 }:sqrt()
local y = (x * truth):sum { axis = 2 }:gt(0):astype("float32")

local w, b = cuda.zeros(FEATURES, "float32"), cuda.zeros(1, "float32")
local p, loss ---@type cuda.Buffer, number
for _ = 1, STEPS do
  local scores = (x * w):sum { axis = 2 } + b ---@type cuda.Buffer
  p = 1 / (1 + (-scores):exp())
  local safe = p:clip(1e-6, 1 - 1e-6)
  loss = -(y * safe:log() + (1 - y) * (1 - safe):log()):mean()
  w = w - RATE * (x * (p - y):reshape { COUNT, 1 }):mean { axis = 1 }
  b = b - RATE * (p - y):mean { keepdims = true }
end
assert(loss < 0.25 and p:gt(0.5):eq(y):mean() > 0.95, "wrong result")
