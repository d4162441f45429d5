local cuda = require "cuda"
local compiling = require "spec.compiling"
local support = require "spec.support"

local raises, results = support.raises, compiling.results

describe("a kernel's argument", function()
  local module

  setup(function()
    module = cuda.module [[
      #include <cuda_bf16.h>
      #include <cuda_fp16.h>
      enum class Small : unsigned char { A };
      enum Signed { MINUS = -1 };
      struct Particle { char tag; double mass; short charge; };
      __global__ void integers(int64_t *out, int8_t a, uint8_t b, short c, unsigned short d, int e,
                               unsigned f, long g, size_t h, bool i) {
        out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f, out[6] = g;
        out[7] = h, out[8] = i;
      }
      __global__ void floats(double *out, float a, double b, __half c, __nv_bfloat16 d) {
        out[0] = a, out[1] = b, out[2] = (float)c, out[3] = (float)d;
      }
      __global__ void enums(int *out, Small a, Signed b) { out[0] = (int)a, out[1] = b; }
      __global__ void vectors(double *out, char pad, float3 a, dim3 b, double2 c) {
        out[0] = a.x + 10 * a.y + 100 * a.z, out[1] = b.x + 10 * b.y + 100 * b.z, out[2] = c.y;
      }
      __global__ void record(double *out, char pad, const __grid_constant__ Particle p) {
        out[0] = p.tag, out[1] = p.mass, out[2] = p.charge;
      }
      __global__ void first(float *out, const float *x) { *out = x ? *x : -1; }
      __global__ void quads(float *out, const float4 *x) { *out = x->w; }
      __global__ void rows(float *out, const float (*x)[2]) { *out = x[1][0]; }
      __global__ void halves(float *out, const __half *x) { *out = x[1]; }
      __global__ void letter(int *out, char x) { out[0] = x, out[1] = (char)-1 < 0; }
      __global__ void text(int *out, const char *x) { *out = *x; }
      __global__ void anything(int *out, const void *x, Particle *p) { *out = *(const int *)x; }]]
  end)

  local function call(name, count, dtype, ...)
    return results(module:kernel(name), count, dtype, ...)
  end

  local function refused(name, dtype, ...)
    local arguments = table.pack(...)
    return function()
      module:kernel(name):launch(1, cuda.zeros(9, dtype), table.unpack(arguments, 1, arguments.n))
    end
  end

  it("for a char has the range that the kernel's char has", function()
    local is_signed = call("letter", 2, "int32", 0)[2] == 1
    local inside, outside = is_signed and -128 or 255, is_signed and 128 or -1
    assert.equal(inside, call("letter", 2, "int32", inside)[1])
    raises(refused("letter", "int32", outside), "char", tostring(outside))
  end)

  it("is any integer that its type holds", function()
    local least = { -128, 0, -32768, 0, -1 << 31, 0, math.mininteger, 0 }
    local most = { 127, 255, 32767, 65535, (1 << 31) - 1, (1 << 32) - 1, math.maxinteger, 1 << 62 }
    for _, values in ipairs { least, most } do
      values[9] = true
      local got = call("integers", 9, "int64", table.unpack(values))
      values[9] = 1
      assert.same(values, got)
    end
  end)

  it("is refused just past either end of its type, or with a fraction", function()
    local limits = { { -128, 127 }, { 0, 255 }, { -32768, 32767 }, { 0, 65535 },
      { -1 << 31, (1 << 31) - 1 }, { 0, (1 << 32) - 1 } }
    for position, limit in ipairs(limits) do
      for _, value in ipairs { limit[1] - 1, limit[2] + 1, 2.5 } do
        local values = { 0, 0, 0, 0, 0, 0, 0, 0, false }
        values[position] = value
        raises(refused("integers", "int64", table.unpack(values)),
          ("bad argument #%d to kernel 'integers'"):format(position + 1), tostring(value))
      end
    end
  end)

  it("is rounded to its floating type", function()
    local single = string.unpack("f", string.pack("f", 0.1))
    assert.same({ single, 0.1, 2048, 256 }, call("floats", 4, "float64", 0.1, 0.1, 2049, 257))
  end)

  it("may be infinite, but is refused where it would overflow its floating type", function()
    local huge = math.huge
    assert.same({ huge, 1e300, 65504, -huge },
      call("floats", 4, "float64", huge, 1e300, 65519, -huge))
    raises(refused("floats", "float64", 1e300, 1, 1, 1), "#2", "1e+300 does not fit float32")
    raises(refused("floats", "float64", 1, 1, 65520.5, 1), "#4", "65520.5 does not fit float16")
    raises(refused("vectors", "float64", 0, { 1, -1e39, 3 }, { 1 }, { 1, 1 }), "#3", "-1e+39")
  end)

  it("is not a string, nil or a buffer where a number belongs", function()
    raises(refused("floats", "float64", "1", 1, 1, 1), "#2", "float expected, got")
    raises(refused("floats", "float64", 1, nil, 1, 1), "#3", "double expected, got nil")
    raises(refused("floats", "float64", 1, 1, cuda.zeros(1), 1), "#4", "__half expected", "buffer")
  end)

  it("is an integer of either sign for an enum", function()
    assert.same({ 200, -1 }, call("enums", 2, "int32", 200, -1))
    raises(refused("enums", "int32", 256, 0), "#2", "Small expected", "256")
  end)

  it("is a list for a vector, and may be short for a dim3", function()
    assert.same({ 321, 154, 0.5 },
      call("vectors", 3, "float64", 0, { 1, 2, 3 }, { 4, 5 }, { 0, 0.5 }))
    raises(refused("vectors", "float64", 0, { 1, 2 }, { 1 }, { 1, 1 }), "#3", "list of 3 numbers")
    raises(refused("vectors", "float64", 0, { 1, 2, 3 }, { -1 }, { 1, 1 }), "#4", "dim3", "-1")
  end)

  it("is a packed string of exactly a struct's size", function()
    local packed = string.pack("!8 b d h Xd", 3, 1.5, -2)
    assert.same({ 3, 1.5, -2 }, call("record", 3, "float64", 0, packed))
    raises(refused("record", "float64", 0, packed:sub(1, 18)),
      "Particle", "24 bytes", "got 18 bytes")
    raises(refused("record", "float64", 0, {}), "string.pack", "table")
  end)

  it("is a buffer of the pointer's dtype, a slice of one, or cuda.null", function()
    local x = cuda.array({ 1, 2, 3, 4 }, "float32")
    assert.same({ 1 }, call("first", 1, "float32", x))
    assert.same({ 3 }, call("first", 1, "float32", x:slice(3, 4)))
    assert.same({ -1 }, call("first", 1, "float32", cuda.null))
    assert.same({ 3 }, call("rows", 1, "float32", x))
    assert.same({ 2 }, call("halves", 1, "float32", cuda.array({ 1, 2 }, "float16")))
  end)

  it("may lie in pinned or managed memory, or have padded rows", function()
    local kinds = { { memory = "pinned" }, { memory = "managed" }, { pitched = true } }
    for _, options in ipairs(kinds) do
      assert.same({ 5 }, call("first", 1, "float32", cuda.full({ 2, 3 }, 5, "float32", options)))
    end
    local matrix = cuda.full({ 2, 3 }, 5, "float32")
    local padded = cuda.wrap(matrix.ptr, { 2, 2 }, "float32", { strides = { 3, 1 } })
    assert.same({ 5 }, call("first", 1, "float32", padded))
  end)

  it("is either kind of byte for char*, and any buffer for void* or a struct's pointer", function()
    assert.same({ 65 }, call("text", 1, "int32", cuda.from_bytes("A", "uint8")))
    assert.same({ 65 }, call("text", 1, "int32", cuda.from_bytes("A", "int8")))
    assert.same({ 0x3F800000 },
      call("anything", 1, "int32", cuda.array({ 1 }, "float32"), cuda.zeros(3)))
  end)

  it("is aligned for a pointer to vectors", function()
    local x = cuda.array({ 1, 2, 3, 4, 5, 6, 7, 8 }, "float32")
    assert.same({ 8 }, call("quads", 1, "float32", x:slice(5, 8)))
    raises(refused("quads", "float32", x:slice(2, 5)), "const float4*", "not aligned to 16 bytes")
  end)

  it("is refused with the way out when it is the wrong buffer", function()
    raises(refused("first", "float32", cuda.zeros(1, "float64")),
      "bad argument #2 to kernel 'first' (const float* expected, got a float64 buffer; "
      .. 'convert it with :astype("float32"))')
    local matrix = cuda.zeros({ 2, 3 }, "float32")
    raises(refused("first", "float32", matrix:transpose()), "not contiguous", ":clone()")
    raises(refused("first", "float32", matrix:select(2, 1)), "not contiguous")
    raises(refused("first", "float32", matrix:slice(1, 2, 2)), "not contiguous")
    raises(refused("first", "float32", nil), "got nil", "cuda.null")
    raises(refused("first", "float32", matrix.ptr), "as a buffer")
    matrix:close()
    raises(refused("first", "float32", matrix), "closed buffer")
  end)

  it("is counted", function()
    raises(refused("first", "float32"), "first(float*, const float*) takes 2 arguments", "got 1")
    raises(refused("first", "float32", cuda.null, 1), "got 3")
  end)

  it("can be one of hundreds", function()
    local parameters, terms, buffers = {}, {}, {}
    for i = 1, 300 do
      parameters[i], terms[i] = "const int *p" .. i, "*p" .. i
      buffers[i] = cuda.array({ i }, "int32")
    end
    local kernel = cuda.kernel(("__global__ void k(int *out, %s) { *out = %s; }")
      :format(table.concat(parameters, ", "), table.concat(terms, " + ")))
    assert.same({ 300 * 301 // 2 }, results(kernel, 1, "int32", table.unpack(buffers)))
    assert.matches("%.%.%.%)$", tostring(kernel))
  end)
end)
