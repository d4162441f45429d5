local cuda = require "cuda"
local support = require "spec.support"

-- The command has opened its own copy before any script runs, so the scripts here open this one.
local MODULE = os.getenv("LUACUDA_BUILD") .. "/cuda.so"

-- Reaches each family of embedded modules, and needs no global.
local WORK = [[
  local x = cuda.range(1, 4, 1, "float32")
  local doubled = cuda.map(function(v) return sqrt(v * v) * 2 end, x)
  local kernel = cuda.kernel(function(y) y[cuda.global_index()] = 5 end)
  kernel:launch(2, x)
  cuda.graph(function() x:assign(x + 1) end):launch()
  cuda.concat { x, doubled }:save(path)
  local task = wrap(function() cuda.stream():await() say("awaited") end)
  task()
  cuda.synchronize()
  cuda.poll()
  say(cuda.load(path), cuda.int8(300), cuda.profile(function() x:sum() end).operations[1].name)
  say(select(2, pcall(kernel.launch, kernel, 1)))
  say(select(2, pcall(cuda.map, function(v) return v .. {} end, x)))
  say(#tostring(cuda.profile(function() x:fill(1) end)) > 0)
]]

local SPOILERS = {
  ["removes every global and library function"] = [[
    for _, library in pairs(package.loaded) do
      if library ~= _G and library ~= cuda and library ~= package and library ~= package.loaded then
        for name in pairs(library) do library[name] = nil end
      end
    end
    for name in pairs(_G) do G[name] = nil end]],
  ["replaces them"] = [[
    local function broken() fail("the host's function was called") end
    for _, library in pairs { _G, string, table, math, io, os, coroutine, debug, utf8 } do
      for name, value in pairs(library) do
        if kind(value) == "function" then library[name] = broken end
      end
    end]],
  ["has a strict _G"] = [[
    local function refuse(_, name) fail("undeclared global " .. name) end
    setmetatable(_G, { __index = refuse, __newindex = refuse })]],
  ["gives strings no metatable"] = 'debug.setmetatable("", nil)',
  ["gives strings other methods"] =
    'getmetatable("").__index = function(_, key) fail("no string has " .. key) end',
}

local function script(first, second)
  return ([[
    local G, cuda, open = _G, nil, package.loadlib(%q, "luaopen_cuda")
    local say, fail, kind, pairs, pcall, select = print, error, type, pairs, pcall, select
    local tostring, sqrt, wrap, remove = tostring, math.sqrt, coroutine.wrap, os.remove
    local base = os.tmpname()
    local path = base .. ".npy"
    do %s end
    do %s end
    do %s end
    remove(path)
    remove(base)]]):format(MODULE, first, second, WORK)
end

describe("luacuda", function()
  local OPEN = "cuda = open()"

  local function output(source)
    return (support.run_well(source):gsub("[^%s]*script%.lua:%d+", "script"))
  end

  local expected
  setup(function()
    expected = output(script(OPEN, ""))
    assert.matches("awaited\nfloat32[8] {6.0, 6.0, 4.0, 5.0, 2.0, 4.0, 6.0, 8.0}\t44\tsum",
      expected, 1, true)
  end)

  for name, spoil in pairs(SPOILERS) do
    it(("works for a host that %s, before it is opened or after"):format(name), function()
      assert.are.equal(expected, output(script(spoil, OPEN)))
      assert.are.equal(expected, output(script(OPEN, spoil)))
    end)
  end

  it("leaves the strings' metatable as the host has it", function()
    assert.are.equal("true\tnil\n", support.run_well(([[
      local open, own = package.loadlib(%q, "luaopen_cuda"), {}
      debug.setmetatable("", own)
      open()
      print(getmetatable("") == own, (next(own)))]]):format(MODULE)))
  end)
end)

describe("a kernel's print, assert and error", function()
  it("work under busted, which has its own assert", function()
    local check = assert
    local kernel = cuda.kernel(function(n) assert(n > 0, "not positive") end)
    kernel:launch(1, 1)
    cuda.synchronize()
    kernel:launch(1, 0)
    check.matches("not positive", select(2, pcall(cuda.synchronize)))
  end)

  for _, replacement in ipairs {
    "nil", "io.write", "function(...) log[#log + 1] = ... end",
    "setmetatable({}, { __call = function() end })",
  } do
    it("work when the globals are " .. replacement, function()
      assert.matches("^1\t2\n[^\n]*: too small.*: too large", support.run_well(([[
        local say, log = print, {}
        print, assert, error = %s, %s, %s
        local kernel = cuda.kernel(function(n)
          assert(n > 0, "too small")
          if n > 1 then error("too large") end
          print(n, 2)
        end)
        for _, n in ipairs { 1, 0, 2 } do
          kernel:launch(1, n)
          local finished, message = pcall(cuda.synchronize)
          if not finished then say(message) end
        end]]):format(replacement, replacement, replacement)))
    end)
  end

  it("give way to a local function of the same name", function()
    local x = cuda.zeros(1)
    local function print(v) x[1] = v end
    cuda.kernel(function() print(3) end):launch(1)
    assert.are.equal(3, x[1])
  end)
end)
