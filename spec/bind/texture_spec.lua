local cuda = require "cuda"
local support = require "spec.support"
local raises = support.raises

local module = cuda.module [[
  #define EACH(name, T, value) \
    __global__ void name(cudaTextureObject_t t, const float4 *points, T *out, int n) { \
      int i = blockIdx.x * blockDim.x + threadIdx.x; \
      if (i < n) { float4 p = points[i]; out[i] = value; } \
    }
  EACH(sample1, float4, tex1D<float4>(t, p.x))
  EACH(sample2, float4, tex2D<float4>(t, p.x, p.y))
  EACH(sample3, float4, tex3D<float4>(t, p.x, p.y, p.z))
  EACH(layered1, float4, tex1DLayered<float4>(t, p.x, p.w))
  EACH(layered2, float4, tex2DLayered<float4>(t, p.x, p.y, p.w))
  EACH(level2, float4, tex2DLod<float4>(t, p.x, p.y, p.w))
  EACH(gather, float4, tex2Dgather<float4>(t, p.x, p.y, 0))
  EACH(fetch, float4, tex1Dfetch<float4>(t, p.x))
  EACH(integers, int4, tex1D<int4>(t, p.x))
  struct Scene { cudaTextureObject_t texture; };
  __global__ void nested(Scene scene, float *out) { *out = tex1Dfetch<float>(scene.texture, 0); }]]

-- Each point is {x, y, z, w}, with the missing ones 0. Gives the four channels of each.
local function launch(name, texture, points, stream)
  local padded = {}
  for i, p in ipairs(points) do
    padded[i] = { p[1], p[2] or 0, p[3] or 0, p[4] or 0 }
  end
  local out = cuda.empty({ #points, 4 }, name == "integers" and "int32" or "float32")
  local config = { threads = #points, stream = stream }
  module:kernel(name):launch(config, texture, cuda.array(padded, "float32"), out, #points)
  return out
end

local function sample(...)
  return launch(...):totable()
end

local function first_channel(...)
  return launch(...):select(2, 1):totable()
end

local function array_of(values, dtype, options)
  return cuda.texture_array(cuda.array(values, dtype or "float32"), options)
end

-- The formulas of the CUDA Programming Guide's "Texture Fetching".
local ADDRESS = {
  clamp = function(i, n) return math.min(math.max(i, 0), n - 1) end,
  border = function(i, n) return i >= 0 and i < n and i or nil end,
  wrap = function(i, n) return i % n end,
  mirror = function(i, n) return math.min(i % (2 * n), 2 * n - 1 - i % (2 * n)) end,
}

local function model(texels, point, axis, options)
  if axis == 0 then
    return texels
  end
  local function at(i)
    i = ADDRESS[options.address[axis]](i, #texels)
    return i and model(texels[i + 1], point, axis - 1, options) or options.border or 0
  end
  local x = point[axis] * (options.normalized_coordinates and #texels or 1)
  if options.filter == "point" then
    return at(math.floor(x))
  end
  local i, fraction = math.floor(x - 0.5), (x - 0.5) % 1
  return (1 - fraction) * at(i) + fraction * at(i + 1)
end

local function random_texels(sizes, axis)
  local texels = {}
  for i = 1, sizes[axis] do
    texels[i] = axis == 1 and math.random(-99, 99) or random_texels(sizes, axis - 1)
  end
  return texels
end

describe("a texture", function()
  it("filters and addresses as the programming guide says, in 1 to 3 dimensions", function()
    math.randomseed(4)
    for round = 1, 90 do
      local rank, normalized = round % 3 + 1, round % 2 == 0
      local modes = normalized and { "clamp", "border", "wrap", "mirror" } or { "clamp", "border" }
      local options = { filter = math.random(3) == 1 and "point" or "linear", address = {} }
      options.normalized_coordinates = normalized
      local sizes, points = {}, {}
      for axis = 1, rank do
        sizes[axis] = normalized and 1 << math.random(0, 3) or math.random(7)
        options.address[axis] = modes[math.random(#modes)]
        options.border = options.address[axis] == "border" and 5 or options.border
      end
      -- At quarters of a texel a GPU's 8-bit weights are exact.
      for i = 1, 50 do
        points[i] = {}
        for axis, size in ipairs(sizes) do
          points[i][axis] = math.random(-6 * size, 10 * size) / 4 / (normalized and size or 1)
        end
      end
      local texels, expected = random_texels(sizes, rank), {}
      for i, point in ipairs(points) do
        expected[i] = model(texels, point, rank, options)
      end
      local texture = cuda.texture(array_of(texels), options)
      assert.are.same(expected, first_channel("sample" .. rank, texture, points), "round " .. round)
    end
  end)

  it("rounds its weights as an H200 was seen to", function()
    local recorded = { -- x, y and z in 256ths, and the weight of each corner
      [{ 238, 58, 12 }] = { 13, 176, 4, 51, 1, 9, 0, 2 },
      [{ 191, 12, 171 }] = { 21, 60, 1, 3, 41, 122, 2, 6 },
      [{ 165, 68, 231 }] = { 7, 12, 2, 4, 60, 109, 22, 40 },
      [{ 92, 148, 25 }] = { 62, 35, 86, 48, 7, 4, 9, 5 },
    }
    for corner = 1, 8 do
      local impulse = cuda.zeros(8, "float32")
      impulse[corner] = 256
      local array = cuda.texture_array(impulse:reshape { 2, 2, 2 })
      local texture = cuda.texture(array, { filter = "linear" })
      for at, weights in pairs(recorded) do
        local point = { 0.5 + at[1] / 256, 0.5 + at[2] / 256, 0.5 + at[3] / 256 }
        assert.are.same({ weights[corner] }, first_channel("sample3", texture, { point }))
      end
    end
  end)

  it("reads integers as they are, with a border", function()
    local extremes = { int8 = -128, uint8 = 255, int16 = -32768, uint16 = 65535, int32 = -1 << 31 }
    for dtype, extreme in pairs(extremes) do
      local array = array_of({ { extreme, 7 } }, dtype, { channels = 2 })
      local texture = cuda.texture(array, { address = "border", border = { 3, extreme } })
      local result = sample("integers", texture, { { 0 }, { 1 } })
      assert.are.same({ { extreme, 7, 0, 0 }, { 3, extreme, 0, 0 } }, result)
    end
  end)

  it("reads small integers as fractions, which it can filter", function()
    local options = { normalized_values = true, filter = "linear" }
    local pixels = array_of({ { 0, 255, 51, 255 }, { 255, 255, 51, 0 } }, "uint8", { channels = 4 })
    local result = sample("sample1", cuda.texture(pixels, options), { { 0.75 } })[1]
    for channel, expected in ipairs { 0.25, 1, 0.2, 0.75 } do
      assert.near(expected, result[channel], 1 / 65535)
    end
    local signed = cuda.texture(array_of({ -32768, -32767, 32767 }, "int16"), options)
    assert.are.same({ -1, -1, 1 }, first_channel("sample1", signed, { { 0.5 }, { 1.5 }, { 2.5 } }))
  end)

  it("reads float16 as float32", function()
    local texture = cuda.texture(array_of({ 1.5, -2.5, 2 ^ -24 }, "float16"), { filter = "linear" })
    assert.are.same({ -0.5, 2 ^ -24 }, first_channel("sample1", texture, { { 1 }, { 2.5 } }))
  end)

  it("filters within a layer and never across layers", function()
    local linear = { filter = "linear" }
    local rows = cuda.texture(array_of({ { 1, 2 }, { 10, 20 } }, nil, { layered = true }), linear)
    assert.are.same({ 1.5, 15 }, first_channel("layered1", rows, { { 1 }, { 1, 0, 0, 1 } }))
    local images = array_of({ { { 1 }, { 2 } }, { { 10 }, { 20 } } }, nil, { layered = true })
    local points = { { 0.5, 1 }, { 0.5, 1, 0, 1 } }
    assert.are.same({ 1.5, 15 }, first_channel("layered2", cuda.texture(images, linear), points))
  end)

  it("gathers the four texels around a point", function()
    local texture = cuda.texture(array_of { { 1, 2 }, { 3, 4 } })
    assert.are.same({ { 3, 4, 2, 1 } }, sample("gather", texture, { { 1, 1 } }))
  end)

  it("picks or blends mipmap levels", function()
    local array = cuda.texture_array({ 4, 4 }, "float32", { levels = 3 })
    for number = 1, 3 do
      local level = array:level(number)
      level:copy_from(cuda.full(level.shape, 8 * number, "float32"))
    end
    local points = {}
    for i, level in ipairs { -1, 0.25, 0.75, 1.5, 9 } do
      points[i] = { 0.5, 0.5, 0, level }
    end
    local results = { point = { 8, 8, 16, 24, 24 }, linear = { 8, 10, 14, 20, 24 } }
    for filter, expected in pairs(results) do
      local texture = cuda.texture(array, { normalized_coordinates = true, mipmap_filter = filter })
      assert.are.same(expected, first_channel("level2", texture, points))
    end
  end)

  it("indexes a 1-D buffer in place, with zeros past its ends", function()
    local buffer = cuda.array({ { 1, 2 }, { 3, 4 } }, "float32")
    local texture = cuda.texture(buffer, { channels = 2 })
    buffer[2][2] = 9
    local zeros = { 0, 0, 0, 0 }
    local result = sample("fetch", texture, { { -1 }, { 1 }, { 2 } })
    assert.are.same({ zeros, { 3, 9, 0, 0 }, zeros }, result)
  end)

  it("filters a pitched buffer in place", function()
    local grey = cuda.array({ { 1, 2, 3 }, { 5, 6, 7 } }, "float32", { pitched = true })
    local texture = cuda.texture(grey, { filter = "linear" })
    assert.are.same({ 4.5, 7 }, first_channel("sample2", texture, { { 2, 1 }, { 9, 9 } }))
    local pairs = cuda.array({ { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }, "float32", { pitched = true })
    texture = cuda.texture(pairs:reshape { 2, 2, 2 }, { channels = 2 })
    assert.are.same({ { 7, 8, 0, 0 } }, sample("sample2", texture, { { 1, 1 } }))
    texture = cuda.texture(cuda.array({ { 1, 2, 3 } }, "float32"))
    assert.are.same({ 3 }, first_channel("sample2", texture, { { 2, 0 } }))
  end)

  it("is read after what wrote its storage, and before what writes it next", function()
    local writer <close>, reader = cuda.stream(), cuda.stream()
    local buffer, array = cuda.zeros(1, "float32"), cuda.texture_array(1, "float32")
    for name, storage in pairs { fetch = buffer, sample1 = array } do
      storage:copy_from({ 1 }, { stream = writer })
      local out = launch(name, cuda.texture(storage), { { 0 } }, reader)
      storage:copy_from({ 2 }, { stream = writer })
      writer:synchronize()
      assert.are.equal(1, out[1][1])
    end
  end)

  it("holds its storage, and is held by queued work and graphs", function()
    local buffer, array = cuda.array({ 5 }, "float32"), array_of { 6 }
    local over_buffer, over_array = cuda.texture(buffer), cuda.texture(array)
    buffer:close()
    array:close()
    local queued = launch("fetch", over_buffer, { { 0 } })
    local graph, replayed = cuda.graph(function()
      return launch("sample1", over_array, { { 0 } })
    end)
    over_buffer:close()
    over_array:close()
    collectgarbage()
    assert.are.equal(5, queued[1][1])
    cuda.device():trim()
    graph:launch()
    assert.are.equal(6, replayed[1][1])
    raises(function() launch("fetch", over_buffer, { { 0 } }) end, "argument #1", "closed texture")
  end)

  it("goes inside a struct by its handle, and is then ordered through uses", function()
    local buffer, out = cuda.zeros(1, "float32"), cuda.zeros(1, "float32")
    local texture = cuda.texture(buffer)
    local uses = {}
    for i = 1, 100 do
      uses[i] = texture
    end
    buffer:copy_from({ 3 }, { stream = cuda.stream() })
    local scene = string.pack("j", texture.handle)
    module:kernel("nested"):launch({ threads = 1, uses = uses }, scene, out)
    assert.are.equal(3, out[1])
    assert.are.equal(cuda.device(), texture.device)
  end)

  it("refuses settings that a GPU would ignore", function()
    local floats, bytes = array_of { { 1 } }, array_of({ 1 }, "uint8")
    local mipmap = cuda.texture_array(4, "float32", { levels = 2 })
    for _, case in ipairs {
      { floats, { address = "wrap" }, "need normalized_coordinates = true" },
      { floats, { address = { "clamp" } }, "a list of 2 expected, one for each dimension, got 1" },
      { floats, { address = "clam" }, "clamp" },
      { floats, { address = 1 }, "bad option 'address'" },
      { floats, { border = 1 }, 'needs address = "border"' },
      { floats, { filtre = "linear" }, "filter" },
      { floats, { normalized_values = true }, "integers of 8 or 16 bits, not float32" },
      { floats, { mipmap_filter = "linear" }, "several levels" },
      { floats, { channels = 2 }, "was made with 1" },
      { bytes, { filter = "linear" }, "needs normalized_values = true" },
      { bytes, { address = "border", border = 256 }, "fits uint8" },
      { bytes, { address = "border", border = 2, normalized_values = true }, "from 0 to 1" },
      { mipmap, {}, "needs normalized_coordinates = true" },
    } do
      raises(function() cuda.texture(case[1], case[2]) end, case[3])
    end
  end)

  it("refuses a buffer that does not suit it, and gives the way out", function()
    local floats = cuda.zeros(64, "float32")
    for _, case in ipairs {
      { cuda.zeros(4), {}, "not float64" },
      { cuda.zeros(0, "float32"), {}, "cannot be empty" },
      { floats, { filter = "linear" }, "only indexed, with tex1Dfetch" },
      { floats, { channels = 4 }, "must end in 4, and {64} does not" },
      { floats:slice(2, 9), {}, "must start at a multiple of 512 bytes" },
      { floats:reshape { 32, 2 }:select(2, 1), {}, "contiguous" },
      { floats:reshape { 16, 4 }, {}, "pitched = true" },
      { floats:reshape { 8, 8 }:transpose(), {}, "contiguous rows" },
      { floats:reshape { 4, 4, 4 }, {}, "give 'channels'" },
      { {}, {}, "texture array or buffer expected" },
    } do
      raises(function() cuda.texture(case[1], case[2]) end, case[3])
    end
  end)

  it("is refused for a parameter of another type", function()
    local texture = cuda.texture(array_of { 1 })
    raises(function()
      module:kernel("nested"):launch(1, string.pack("j", 0), texture)
    end, "argument #2", "got a texture")
  end)

  support.it_on_cpu("reports a fetch of the wrong kind, or from no texture", function()
    local texture = cuda.texture(array_of { 1 })
    raises(function() sample("sample2", texture, { { 0 } }) end, "a 2-D access to a 1-D texture")
    raises(function() sample("fetch", texture, { { 0 } }) end, "float coordinates")
    raises(function() sample("fetch", 12345, { { 0 } }) end, "not a texture")
  end)

  support.it_on_cpu("serves only its own device", function()
    local output = support.run_well([[
      local array = cuda.texture_array(cuda.array({ 4 }, "float32"), { device = 1 })
      assert(array.device.ordinal == 1 and array:copy_to(cuda.empty(1, "float32"))[1] == 4)
      local kernel = cuda.kernel "__global__ void k(cudaTextureObject_t) {}"
      print(pcall(kernel.launch, kernel, 1, cuda.texture(array)))]], { LUACUDA_CPU_DEVICES = "2" })
    assert.matches("a kernel on device 0 cannot use a texture of device 1", output, 1, true)
  end)
end)
