local cuda = require "cuda"
local support = require "spec.support"
local raises = support.raises

local function counting(shape, dtype)
  local size, values = 1, {}
  for _, length in ipairs(shape) do
    size = size * length
  end
  for i = 1, size do
    values[i] = i % 127
  end
  return cuda.array(values, dtype):reshape(shape)
end

describe("a texture array", function()
  it("gives back what it was made from, in every form", function()
    for _, dtype in ipairs { "int8", "uint16", "int32", "uint32", "float16", "float32" } do
      for _, form in ipairs {
        { { 5 } },
        { { 3, 5 } },
        { { 2, 3, 5 } },
        { { 1, 1, 1 } },
        { { 5, 2 }, { channels = 2 } },
        { { 2, 3, 5, 4 }, { channels = 4 } },
        { { 3, 5 }, { layered = true } },
        { { 2, 3, 5, 2 }, { layered = true, channels = 2, levels = 2 } },
      } do
        local source = counting(form[1], dtype)
        local array <close> = cuda.texture_array(source, form[2])
        assert.are.same(source:totable(), array:to_buffer():totable())
      end
    end
  end)

  it("describes itself", function()
    local options = { channels = 2, layered = true, levels = 4 }
    local array = cuda.texture_array({ 3, 8, 2 }, "uint8", options)
    assert.are.same(
      { { 3, 8, 2 }, "uint8", 2, true, 4 },
      { array.shape, array.dtype, array.channels, array.layered, array.levels }
    )
    assert.are.equal(cuda.device(), array.device)
    assert.are.same({ 3, 1, 2 }, array:level(4).shape)
  end)

  it("copies from tables, strings and any view, and to any view", function()
    local array, rows = cuda.texture_array({ 2, 3 }, "uint8"), { { 1, 2, 3 }, { 4, 5, 6 } }
    local function views()
      return {
        cuda.zeros({ 3, 2 }, "uint8"):transpose(),
        cuda.zeros({ 2, 3 }, "uint8", { pitched = true }),
        cuda.zeros({ 2, 3 }, "uint8", { memory = "pinned" }),
        cuda.zeros({ 2, 3 }, "uint8", { memory = "managed" }),
        cuda.zeros({ 4, 5 }, "uint8"):slice(2, 3):slice(2, 4, 2),
      }
    end
    assert.are.equal(array, array:copy_from("\1\2\3\4\5\6"))
    for _, view in ipairs(views()) do
      assert.are.same(rows, array:copy_to(view):totable())
      array:copy_from { { 0, 0, 0 }, { 0, 0, 0 } }
      assert.are.same(rows, array:copy_from(view):to_buffer():totable())
    end
  end)

  it("has levels that halve, share its memory and outlive its handle", function()
    local array = cuda.texture_array(counting({ 3, 5 }, "float32"), { levels = 3 })
    local second, again, last = array:level(2), array:level(2), array:level(3)
    assert.are.same({ { 1, 2 }, { 1, 1 } }, { second.shape, last.shape })
    second:copy_from({ { 7, 8 } }, { stream = cuda.stream() })
    assert.are.equal(15, array:level(1):to_buffer()[3][5])
    raises(function() array:level(4) end, "bad argument #1")
    array:close()
    cuda.device():trim()
    assert.are.same({ { 7, 8 } }, again:to_buffer():totable())
    raises(function() array:to_buffer() end, "closed texture array")
  end)

  it("counts as used memory, and is collected without being asked", function()
    local device = cuda.device()
    collectgarbage()
    device:trim()
    local before = device:memory_info().used
    local array = cuda.texture_array({ 4, 4 }, "float32", { levels = 2 })
    assert.are.equal(before + 80, device:memory_info().used)
    array:close()
    device:trim()
    assert.are.equal(before, device:memory_info().used)
    for _ = 1, 64 do
      cuda.texture_array({ 4096, 4096 }, "float32")
    end
    assert.is_true(device:memory_info().used < 2 << 30)
  end)

  it("ends with a reset of its device, as do its textures and surfaces", function()
    local output = support.run_well [[
      local array = cuda.texture_array({ 4, 4 }, "float32", { levels = 2 })
      local level = array:level(2)
      local texture, surface = cuda.texture(level), cuda.surface(level)
      cuda.device():reset()
      for _, handle in ipairs { array, level, texture, surface } do
        io.write(tostring((pcall(function() return handle.device end))), " ")
      end]]
    assert.are.equal("false false false false ", output)
  end)

  it("refuses what no texture can be, with the limit", function()
    local most = cuda.device():attribute("maximum_texture3d_depth")
    for _, case in ipairs {
      { { 4 }, "int64", {}, "not int64" },
      { { 4, 3 }, "uint8", { channels = 3 }, "add a fourth" },
      { { 4, 0 }, "uint8", {}, "cannot be empty" },
      { { 2, 2, 2, 2 }, "uint8", {}, "1 to 3 dimensions" },
      { { 4 }, "uint8", { channels = 4 }, "gives it 0" },
      { { 4 }, "uint8", { layered = true }, "in each layer" },
      { { 4, 7 }, "uint8", { levels = 4 }, "at most 3 levels" },
      { { 1 << 40, 1, 1 }, "uint8", {}, "depth of such a texture array is at most " .. most },
      { { most, most, most }, "float32", {}, "CUDA_ERROR_OUT_OF_MEMORY" },
    } do
      raises(function() cuda.texture_array(case[1], case[2], case[3]) end, case[4])
    end
    local array = cuda.texture_array(4, "uint8")
    raises(function()
      array:copy_to(cuda.zeros(5, "int8"))
    end, "uint8 buffer of shape {4} expected, got int8 of shape {5}")
    raises(function() array:copy_from { 1 } end, "shape {4} expected")
  end)
end)
