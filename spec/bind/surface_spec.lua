local cuda = require "cuda"
local support = require "spec.support"
local raises = support.raises

local module = cuda.module [[
  #define AT threadIdx.x * 4, threadIdx.y
  __global__ void double2d(cudaSurfaceObject_t s) {
    surf2Dwrite(2 * surf2Dread<float>(s, AT), s, AT);
  }
  __global__ void number3d(cudaSurfaceObject_t s) {
    surf3Dwrite(make_uchar4(threadIdx.x, threadIdx.y, threadIdx.z, 9), s, AT, threadIdx.z);
  }
  __global__ void number_layers(cudaSurfaceObject_t s) {
    surf1DLayeredwrite((int)(10 * threadIdx.y + threadIdx.x), s, AT);
  }
  __global__ void edges(cudaSurfaceObject_t s, int *out) {
    surf1Dwrite(-1, s, 400, cudaBoundaryModeZero);
    out[0] = surf1Dread<int>(s, 400, cudaBoundaryModeZero);
    out[1] = surf1Dread<int>(s, 400, cudaBoundaryModeClamp);
    out[2] = surf1Dread<int>(s, -4, cudaBoundaryModeClamp);
  }
  __global__ void halve(cudaTextureObject_t larger, cudaSurfaceObject_t smaller) {
    surf2Dwrite(tex2D<float>(larger, 2 * threadIdx.x + 1, 2 * threadIdx.y + 1), smaller, AT);
  }]]

local function run(name, block, ...)
  module:kernel(name):launch({ grid = 1, block = block, stream = cuda.stream() }, ...)
end

describe("a surface", function()
  it("reads and writes its array, in the order written across streams", function()
    local array = cuda.texture_array(cuda.array({ { 1, 2, 3 }, { 4, 5, 6 } }, "float32"))
    local surface <close> = cuda.surface(array)
    run("double2d", { 3, 2 }, surface)
    run("double2d", { 3, 2 }, surface)
    assert.are.same({ { 4, 8, 12 }, { 16, 20, 24 } }, array:to_buffer():totable())
  end)

  it("has channels, a third dimension and layers", function()
    local volume = cuda.texture_array({ 4, 3, 2, 4 }, "uint8", { channels = 4 })
    run("number3d", { 2, 3, 4 }, cuda.surface(volume))
    assert.are.same({ 1, 2, 3, 9 }, volume:to_buffer()[4][3][2]:totable())
    local layers = cuda.texture_array({ 2, 3 }, "int32", { layered = true })
    run("number_layers", { 3, 2 }, cuda.surface(layers))
    assert.are.same({ { 0, 1, 2 }, { 10, 11, 12 } }, layers:to_buffer():totable())
  end)

  it("clamps or ignores an access past its edge when the kernel asks", function()
    local out = cuda.empty(3, "int32")
    run("edges", 1, cuda.surface(cuda.texture_array(cuda.array({ 5, 6, 7 }, "int32"))), out)
    assert.are.same({ 0, 7, 5 }, out:totable())
  end)

  it("builds each mipmap level from the one before", function()
    local image = { { 1, 3, 5, 7 }, { 1, 3, 5, 7 }, { 9, 9, 0, 0 }, { 9, 9, 0, 4 } }
    local array = cuda.texture_array(cuda.array(image, "float32"), { levels = 3 })
    for number = 2, 3 do
      local larger = cuda.texture(array:level(number - 1), { filter = "linear" })
      run("halve", array:level(number).shape, larger, cuda.surface(array:level(number)))
    end
    assert.are.same({ { 4.5 } }, array:level(3):to_buffer():totable())
    assert.are.same({ { 2, 6 }, { 9, 1 } }, array:level(2):to_buffer():totable())
  end)

  it("needs a texture array that is not too wide", function()
    raises(function() cuda.surface(cuda.zeros(4, "float32")) end, "texture array expected")
    local most = cuda.device():attribute("maximum_surface1d_width")
    local wide = cuda.texture_array(most + 1, "uint8")
    raises(function() cuda.surface(wide) end, "at most " .. most)
  end)

  support.it_on_cpu("reports an access past its edge otherwise", function()
    local array = cuda.texture_array({ 2, 3 }, "float32")
    run("double2d", { 3, 3 }, cuda.surface(array))
    raises(cuda.synchronize, "a surface's y of 2 is out of range 0..1", "double2d")
  end)
end)
