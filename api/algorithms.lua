---@meta

---@class cuda
local cuda = {}

---@class cuda.Buffer
local Buffer = {}

---@class cuda.AxisOptions
---@field axis? integer From 1, or from -1 at the end.

---Running sums along an axis, by default the last. Integers and bool add up in 64 bits.
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function Buffer:cumsum(options) end

---Running products along an axis, by default the last. Integers and bool multiply in 64 bits.
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function Buffer:cumulative_prod(options) end

---The least element so far along an axis, by default the last; NaN from the first NaN on.
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function Buffer:cummin(options) end

---The greatest element so far along an axis, by default the last; NaN from the first NaN on.
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function Buffer:cummax(options) end

---@class cuda.SortOptions: cuda.AxisOptions
---@field descending? boolean Puts the greatest first.

---A copy that is sorted along an axis, by default the last. NaNs count as greatest.
---@param options? cuda.SortOptions
---@return cuda.Buffer
function Buffer:sort(options) end

---The positions, from 1, that sort an axis, by default the last. Equal elements keep their order.
---@param options? cuda.SortOptions
---@return cuda.Buffer # int64
function Buffer:argsort(options) end

---The slices at these positions along an axis; with no axis, the elements in row-major order.
---@param indices cuda.Buffer|table Integers from 1. One out of range raises at a read or wait.
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function Buffer:take(indices, options) end

---Picks within each line along an axis, by default the last, as the result of `argsort` asks.
---@param indices cuda.Buffer|table Integers from 1, with as many axes as the buffer.
---@param options? cuda.AxisOptions
---@return cuda.Buffer
function Buffer:take_along(indices, options) end

---@class cuda.MatmulOptions
---@field out? cuda.Buffer Receives the product, and has its shape and dtype. It may be a factor.

---The matrix product, with NumPy's rules for vectors and for stacks of matrices.
---@param other cuda.Buffer
---@param options? cuda.MatmulOptions
---@return any # A buffer; for two vectors a Lua value, unless `out` is given.
function Buffer:matmul(other, options) end

---A stream of random numbers. Each draw moves it on, also when a graph replays the draw.
---@class cuda.Random
---@field seed integer The seed that it was made with.
---@field device cuda.Device Where its buffers are made.
local Random = {}

---@class cuda.RandomOptions
---@field device? cuda.Device|integer The current one by default.

---Makes a Philox generator. A seed gives the same numbers on every device.
---@param seed integer
---@param options? cuda.RandomOptions
---@return cuda.Random
function cuda.random(seed, options) end

---Floats from 0 up to, but never, 1.
---@param shape cuda.Shape
---@param dtype? cuda.Dtype A float dtype; float64 by default.
---@return cuda.Buffer
function Random:uniform(shape, dtype) end

---Normally distributed floats, with mean 0 and standard deviation 1.
---@param shape cuda.Shape
---@param dtype? cuda.Dtype A float dtype; float64 by default.
---@return cuda.Buffer
function Random:normal(shape, dtype) end

---Integers from `low` to `high`, both included, and all equally likely.
---@param shape cuda.Shape
---@param low integer
---@param high integer
---@param dtype? cuda.Dtype An integer dtype; int64 by default.
---@return cuda.Buffer
function Random:integers(shape, low, high, dtype) end

---The numbers from 1 to `population` in a random order; or a buffer's slices along its first axis.
---@param population integer|cuda.Buffer
---@return cuda.Buffer
function Random:permutation(population) end

---@class cuda.ChoiceOptions
---@field replace? boolean With false, nothing is drawn twice.
---@field p? cuda.Buffer The probability of each, or numbers in proportion; by default all the same.

---Draws from the numbers from 1 to `population`, or from a buffer's slices along its first axis.
---@param population integer|cuda.Buffer
---@param shape cuda.Shape
---@param options? cuda.ChoiceOptions
---@return cuda.Buffer
function Random:choice(population, shape, options) end

---Ends the generator. Queued draws, and graphs that hold some, still run.
function Random:close() end
