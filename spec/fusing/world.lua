-- The globals of a generated program: `cuda`, its inputs, kernels and streams, and `note`.

local cuda = require "cuda"
local native = cuda._require "cuda.native"

local world = {}

---The most elements of a buffer.
world.LIMIT = 8192

---An input that starts before this element of its dtype's stock has no NaN, infinity or extreme.
world.TAME = 1000

---What spec/embed/hosts/fusing.c adds, when it runs the model.
---@type {lend: function, reclaim: function, overwrite: function}?
world.host = package.loaded["fusing host"]

local WILD_FLOATS = { 0.0, -0.0, 1.0, math.huge, -math.huge, 0 / 0, 1e-40, 1e-7, 6e4, -6e4 }

---@param dtype string
---@param random integer 31 bits
---@param is_wild boolean
---@return number|boolean
local function element(dtype, random, is_wild)
  if dtype == "bool" then return random % 3 ~= 0 end
  if dtype:find("float") then
    return is_wild and WILD_FLOATS[random % #WILD_FLOATS + 1] or random / (1 << 28) - 4
  end
  local bits, is_signed = math.tointeger(tonumber(dtype:match("%d+"))), dtype:find("^int")
  if not is_wild then return random % 41 - (is_signed and 20 or 0) end
  local least = is_signed and -1 << bits - 1 or 0
  return random % 2 == 0 and least or least + (1 << bits) - 1
end

---By dtype, the bytes that inputs are cut from: a tame half and a wild one. No kernel makes them.
---@type table<string, string>
local stock = setmetatable({}, {
  __index = function(self, dtype)
    local values, state, half = {}, 1, world.TAME + world.LIMIT
    for i = 1, 2 * half do
      state = state * 6364136223846793005 + 1442695040888963407
      values[i] = element(dtype, state >> 33, i > half and state >> 20 & 7 == 0)
    end
    self[dtype] = cuda.array(values, dtype):bytes()
    return self[dtype]
  end,
})

---@param buffer cuda.Buffer
---@param start integer below twice `world.TAME`
---@return cuda.Buffer
local function filled(buffer, start)
  local first = (start < world.TAME and start or start + world.LIMIT) * buffer.nbytes // buffer.size
  buffer:copy_from(stock[buffer.dtype]:sub(first + 1, first + buffer.nbytes))
  return buffer
end

-- One thread does the work of each `mix`, so that its arguments may overlap.
local module = cuda.module [[
  __global__ void mix(float *target, const float *source, int count) {
    for (int i = 0; i < count; i++) target[i] = 0.5f * target[i] - source[count - 1 - i];
  }
  __global__ void flip(void *target, int size) {
    for (int i = threadIdx.x; i < size; i += blockDim.x) ((unsigned char *)target)[i] ^= 1;
  }
  __global__ void flip_at(unsigned long long address, int size) {
    for (int i = threadIdx.x; i < size; i += blockDim.x) ((unsigned char *)address)[i] ^= 1;
  }
  __global__ void fetch(unsigned char *target, unsigned long long address, int size) {
    for (int i = threadIdx.x; i < size; i += blockDim.x) target[i] = ((unsigned char *)address)[i];
  }]]

local mix_in_lua = cuda.kernel(function(target, source)
  for i = 1, math.min(#target, #source, 40) do target[i] = target[i] - 0.25 * source[i] end
end)

local ONE_THREAD, ONE_BLOCK = { grid = 1, block = 1 }, { grid = 1, block = 32 }

local COMMON = {
  cuda = cuda, collectgarbage = collectgarbage, tostring = tostring,
  s1 = cuda.stream(), s2 = cuda.stream(),
  ONE_THREAD = ONE_THREAD, ONE_BLOCK = ONE_BLOCK,
  mix = module:kernel("mix"), flip = module:kernel("flip"), mix_in_lua = mix_in_lua,
}

function COMMON.numbers(shape, dtype, start, memory)
  return filled(cuda.empty(shape, dtype, { memory = memory }), start)
end

function COMMON.branching(a, b) return a > b and a - b or 0.5 * b end

function COMMON.both(a, b) return a + b, a * b end

---A graph's buffers hold nothing until it has run, so no program sees them before.
function COMMON.recorded(fn)
  local results = table.pack(cuda.graph(fn))
  results[1]:launch()
  return table.unpack(results, 1, results.n)
end

---An address is kept with its buffer, whose fields raise once it is closed. So no program, however
---it is shrunk, uses a stale one.
function COMMON.pointer(buffer)
  assert(buffer.contiguous, "not contiguous")
  return { buffer = buffer, address = buffer.ptr }
end

function COMMON.wrap(pointer)
  return cuda.wrap(pointer.address, pointer.buffer.shape, pointer.buffer.dtype)
end

function COMMON.wrap_backwards(pointer)
  local buffer = pointer.buffer
  local last = pointer.address + buffer.nbytes - buffer.nbytes // buffer.size
  return cuda.wrap(last, buffer.size, buffer.dtype, { strides = { -1 } })
end

function COMMON.poke(pointer)
  cuda.synchronize()
  module:kernel("flip_at"):launch(ONE_BLOCK, pointer.address, pointer.buffer.nbytes)
  cuda.synchronize()
end

function COMMON.peek(pointer)
  local bytes = cuda.zeros(pointer.buffer.nbytes, "uint8")
  cuda.synchronize()
  module:kernel("fetch"):launch(ONE_BLOCK, bytes, pointer.address, #bytes)
  cuda.synchronize()
  return bytes
end

---Waits for work that can fail on the device. Which thread fails first is left to chance, so the
---message keeps no number but its line's.
function COMMON.settle()
  local is_well, message = pcall(cuda.synchronize)
  if is_well then return end
  local place, cause = message:match("^(.-:%d+:)(.*)")
  error(place .. cause:gsub("%(.*", ""):gsub("%-?%d+", "N"), 0)
end

local loan

function COMMON.give_back()
  if loan then world.host.reclaim(loan) end
  loan = nil
end

function COMMON.borrowed(shape, start)
  COMMON.give_back()
  local buffer
  buffer, loan = assert(world.host, "only a host can lend").lend(table.unpack(shape))
  return filled(buffer, start)
end

COMMON.overwrite = world.host and world.host.overwrite

---What a program saw: a description, and the bits.
---@alias fusing.Note { text: string, bytes: string, width: integer? }

---@param value any
---@return fusing.Note
local function observe(value)
  if type(value) == "userdata" then
    local text = ("%s[%s] in %s memory, strides {%s}"):format(value.dtype,
      table.concat(value.shape, ", "), value.memory, table.concat(value.strides, ", "))
    return { text = text, bytes = value:bytes(), width = value.nbytes // value.size }
  end
  if math.type(value) == "float" then
    return { text = "a float", bytes = string.pack("d", value), width = 8 }
  end
  return { text = tostring(value):gsub("0x%x+", "ADDRESS"), bytes = "" }
end

---@param note fusing.Note
---@param first integer
---@param last integer
---@return string # the bits of those elements
function world.bits(note, first, last)
  local words = {}
  for i = first, note.width and math.min(last, #note.bytes // note.width) or 0 do
    local word = string.unpack("<I" .. note.width, note.bytes, (i - 1) * note.width + 1)
    table.insert(words, ("%0" .. 2 * note.width .. "x"):format(word))
  end
  return table.concat(words, " ")
end

---@param note fusing.Note
local function print_note(note) print(note.text, world.bits(note, 1, world.LIMIT)) end

---Sets the mode, and gives fresh globals. Once a run has started "off", it stays so.
---@param mode string
---@param large integer
---@param take? fun(note: fusing.Note) prints by default
---@return table
function world.enter(mode, large, take)
  local globals = setmetatable({}, { __index = COMMON })
  function globals.note(value) (take or print_note)(observe(value)) end
  function globals.attempt(fn)
    local is_well, message = pcall(fn)
    if not is_well then globals.note(message) end
  end
  function globals.tune(next_mode)
    if mode ~= "off" then native.tune_fusing(next_mode, large) end
  end
  native.tune_fusing(mode, large)
  return globals
end

function world.leave()
  COMMON.give_back()
  cuda.synchronize()
  native.tune_fusing("usual")
end

return world
