local cuda = require "cuda"
local support = require "spec.support"

local program = support.quote(os.getenv("LUACUDA_BUILD") .. "/spec/cpu/check-rules")

local function describe_rules(kind, it, environment)
  local sentences, number = support.shell(program .. " " .. kind), 0
  for sentence in sentences:gmatch("[^\n]+") do
    number = number + 1
    local command = ("%s timeout 60 %s %s %d"):format(environment, program, kind, number)
    it(sentence, function()
      assert.are.same({ "", 0 }, { support.shell(command) })
    end)
  end
  assert(number > 1, sentences)
end

describe("any driver", function()
  describe_rules("any", it, "LUACUDA_DEVICE=" .. (support.on_cpu and "cpu" or "gpu"))
end)

describe("the CPU device", function()
  describe_rules("cpu", it, "LUACUDA_CPU_DEVICES=2 LUACUDA_CPU_MEMORY=64M")

  local function run(source, name, value)
    return support.run(source, { LUACUDA_DEVICE = "cpu", [name] = value })
  end

  it("has as many devices as asked for, each with its own identity", function()
    local output = run([[
      for _, device in ipairs(cuda.devices()) do
        assert(cuda.device(device.uuid) == device)
        io.write(device.ordinal, " ")
      end]], "LUACUDA_CPU_DEVICES", "3")
    assert.are.equal("0 1 2 ", output)
  end)

  it("has as much memory as asked for", function()
    for text, bytes in pairs { ["65536"] = 65536, ["3m"] = 3 << 20, ["8GiB"] = 8 << 30 } do
      local output = run("io.write(cuda.device().total_memory)", "LUACUDA_CPU_MEMORY", text)
      assert.are.equal(tostring(bytes), output)
    end
  end)

  it("names the variable that has a bad value", function()
    local bad = {
      LUACUDA_CPU_DEVICES = { "0", "17", "two", "2x" },
      LUACUDA_CPU_MEMORY = { "0", "-1", "1.5G", "4T", "99999999999999999999" },
    }
    for name, values in pairs(bad) do
      for _, value in ipairs(values) do
        local output, status = run("cuda.device()", name, value)
        assert.are_not.equal(0, status)
        assert.matches(name .. " must be", output, 1, true)
        assert.matches("not '" .. value .. "'", output, 1, true)
      end
    end
  end)

  support.it_on_cpu("fails a call that a spec names, and counts what is live", function()
    local native = cuda._require "cuda.native"
    local before = native.cpu_usage()
    native.fail_call(1, "Array3DCreate")
    support.raises(function()
      cuda.texture_array(10, "float32")
    end, "CUDA_ERROR_UNKNOWN", "cuArray3DCreate was made to fail")
    assert.are.equal(0, native.fail_call(0))
    local _ <close> = cuda.texture_array(10, "float32")
    assert.are.equal(before.bytes + 40, native.cpu_usage().bytes)
  end)
end)
