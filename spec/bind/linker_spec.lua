local cuda = require "cuda"
local compiling = require "spec.compiling"
local support = require "spec.support"

local raises, results = support.raises, compiling.results

local has_nvcc = select(2, support.shell("nvcc --version")) == 0
local with_nvcc = has_nvcc and support.it_on_gpu or pending

local CALLER = [[
  extern "C" __device__ int helper(int);
  extern __device__ int offset;
  extern "C" __global__ void k(int *x, int n) { *x = helper(n) + offset; }]]
local HELPER = [[
  __device__ int offset = 100;
  extern "C" __device__ int helper(int n) { return FACTOR * n; }]]
local TRIPLE = { defines = { FACTOR = 3 } }

describe("a linker", function()
  it("keeps from the driver's linker an option that is only for loading", function()
    local linker <close> = cuda.linker { prefer_binary = false }
    local module = linker:add(CALLER):add(HELPER, TRIPLE):link()
    assert.same({ 106 }, results(module:kernel("k"), 1, "int32", 2))
  end)

  it("joins sources, and keeps their kernels' types and their variables", function()
    local linker <close> = cuda.linker()
    local module = linker:add(CALLER):add(HELPER, TRIPLE):link()
    assert.equal("cuda.Kernel: k(int*, int)", tostring(module:kernel("k")))
    assert.same({ 106 }, results(module:kernel("k"), 1, "int32", 2))
    module:global("offset", "int32"):fill(-1)
    assert.same({ 5 }, results(module:kernel("k"), 1, "int32", 2))
  end)

  it("joins PTX and files, and gives an image that loads again", function()
    local folder <close> = compiling.folder()
    local linker = cuda.linker { optimization_level = 3 }
    linker:add_file(folder("caller.cu", CALLER))
    linker:add [[
      .version 7.0
      .target sm_75
      .address_size 64
      .visible .global .align 4 .u32 offset = 7;
      .visible .func (.param .b32 result) helper(.param .b32 n) {
        .reg .b32 %r;
        ld.param.u32 %r, [n];
        shl.b32 %r, %r, 4;
        st.param.b32 [result], %r;
        ret;
      }]]
    local image = linker:link():image()
    local kernel = cuda.module(image):kernel("k", { params = { "int32*", "int32" } })
    assert.same({ 39 }, results(kernel, 1, "int32", 2))
  end)

  it("names what is missing, and can be given it afterwards", function()
    local linker = cuda.linker():add(CALLER)
    raises(function() linker:link() end, "cannot link", "helper")
    raises(function() linker:add("oops") end, "linker_spec.lua:", "error")
    assert.same({ 103 }, results(linker:add(HELPER, TRIPLE):link():kernel(), 1, "int32", 1))
  end)

  it("refuses a symbol defined twice, no input, bad options and use after closing", function()
    local linker = cuda.linker():add(CALLER):add(HELPER, TRIPLE):add(HELPER, TRIPLE)
    raises(function() linker:link() end, "cannot link")
    raises(function() cuda.linker():link() end, "nothing to link")
    raises(function() cuda.linker { verbos = true } end, "'verbose'")
    linker:close()
    raises(function() linker:link() end, "closed")
  end)

  support.it_on_gpu("keeps its log", function()
    local module = cuda.linker({ verbose = true }):add(CALLER):add(HELPER, TRIPLE):link()
    assert.matches("registers", module:log())
  end)

  with_nvcc("takes nvcc's cubins, fatbins, objects and libraries (needs nvcc)", function()
    local folder <close> = compiling.folder()
    folder("helper.cu", HELPER .. "\n__global__ void own(float *x) { *x = 8; }")
    local output, status = support.shell("cd " .. folder.path .. [[;
      build() { nvcc -arch=native -DFACTOR=3 helper.cu "$@"; }
      build -rdc=true -cubin -o part.cubin & build -rdc=true -fatbin -o part.fatbin &
      build -fatbin -o whole.fatbin & build -dc -o part.o && ar rcs part.a part.o; wait]])
    assert.equal(0, status, output)
    for _, name in ipairs { "part.cubin", "part.fatbin", "part.o", "part.a" } do
      local module = cuda.linker():add(CALLER):add_file(folder.path .. "/" .. name):link()
      assert.same({ 106 }, results(module:kernel("k"), 1, "int32", 2))
    end
    for _, name in ipairs { "whole.fatbin", "part.cubin", "part.o" } do
      local module = cuda.load_module(folder.path .. "/" .. name)
      assert.same({ 8 }, results(module:kernel("own"), 1, "float32"))
    end
    raises(function() cuda.linker():add(CALLER):add("!<arch>\ndamaged"):link() end, "cannot link")
  end)
end)
