-- Writes a random program from a seed. Each kind of statement takes the draft, and returns nothing
-- if it cannot stand there.

local Draft = require "spec.fusing.draft"
local WRITES = require "spec.fusing.writes"
local expressions = require "spec.fusing.expressions"
local menus = require "spec.fusing.menus"
local world = require "spec.fusing.world"

local pick, chance, is_float32 = Draft.pick, Draft.chance, expressions.is_float32

---@class fusing.Draft
---@field menus table<string, fusing.Menu>
---@field guest string the dtype that float32 is converted to
---@field modes string[] that the program may change to
---@field depth integer of blocks
---@field pointers { code: string, target: cuda.Buffer }[]
---@field graphs string[]

local programs = {}

local STATEMENTS

local function compute(draft) return draft:keep(expressions.any(draft)) end

local function input(draft) return draft:input(draft.lengths, pick { "float32", draft.guest }) end

local function view(draft) return draft:keep(expressions.view(draft, expressions.start(draft))) end

local function map_to_two(draft)
  local a = expressions.as(draft, expressions.any(draft), "float32")
  if not a.buffer.contiguous then return end
  local b = expressions.variable(draft, a.buffer.shape, "float32", true)
  local call = draft:term("{cuda.map(both, $1, $2)}", a, b)
  return draft:emit("$1, $2 = cuda.map(both, $3, $4)", draft:declare(call.buffer[1]),
    draft:declare(call.buffer[2]), a, b)
end

---A recording may not leave a variable from outside it changed.
local function carry(draft)
  local variable = draft:find(function(buffer, candidate)
    return candidate.graph == draft.graph and buffer.contiguous
  end)
  if not variable then return end
  local value = expressions.like(draft, variable)
  variable.buffer = value.buffer
  return draft:emit("$1 = $2", variable, value)
end

---Longer than any one kernel may be, with each round's value left for dead.
local function accumulate(draft)
  local term = expressions.start(draft)
  if not is_float32(term.buffer) or term.buffer.size > 300 or draft.in_loop then return end
  local total = draft:keep(draft:term("(0.5 * $1)", term))
  return draft:emit(("for i = 1, %d do $1 = %s end"):format(math.random(20, 100),
    pick { "$1 + $2", "0.5 * $1 - $2", "$1 + 0.1 * i * $2" }), total, term)
end

local function write(draft)
  local target = expressions.start(draft)
  while chance(0.35) do target = expressions.view(draft, target) end
  return Draft.choose(WRITES, draft, target)
end

local function read(draft)
  if draft.graph then return end
  local term = chance(0.6) and expressions.start(draft) or expressions.any(draft)
  if chance(0.3) then
    local source, fold = expressions.reduction(draft, term)
    return draft:emit(("note($1:%s())"):format(fold), source)
  end
  local element = "$1"
  for _, length in ipairs(term.buffer.shape) do
    element = ("%s[%d]"):format(element, math.random(length))
  end
  return draft:emit(("note(%s)"):format(pick { "$1", "$1", element, "tostring($1)" }), term)
end

---The next round of a loop still needs what was made outside it.
local function let_go(draft)
  local variable = draft:find(function(_, candidate)
    return candidate.block == draft.block or draft.depth == 0
  end)
  if not variable then return end
  if draft.depth == 0 and chance(0.5) then
    variable.buffer:close()
    return draft:emit("$1:close()", variable)
  end
  for index, other in ipairs(draft.variables) do
    if other == variable then table.remove(draft.variables, index) end
  end
  return draft:emit("$1 = nil", variable)
end

local function close_temporary(draft)
  local temporary = expressions.start(draft)
  if not is_float32(temporary.buffer) then return end
  temporary = draft:term("(0.5 * $1)", temporary)
  local result = draft:declare(draft:term("($1 * $1)", temporary).buffer)
  return draft:emit("do local t <close> = $2; $1 = t * t end", result, temporary)
end

local function collect(draft)
  return draft:emit(chance(0.2) and "collectgarbage()" or 'collectgarbage("step")')
end

local WAITS = {
  "cuda.synchronize()", "cuda.poll()", "s1:synchronize()", "s2:query()", "local _ = $1:ready()",
  "s1:record():synchronize()", "cuda.event():record()", "s2:wait(s1:record())",
  "s1:wait(cuda.current_stream())",
}

local function wait(draft)
  return not draft.graph and draft:emit(pick(WAITS), expressions.start(draft))
end

local function retune(draft)
  return #draft.modes > 0 and draft:emit(("tune(%q)"):format(pick(draft.modes)))
end

local MISTAKES = {
  "$1:sum{axis = 9}", "$1 + {}", "$1 < 1", "$1 & 1", "cuda.where(true, $1, 0)",
  '$1:astype("uint8") + 300', '$1:clone():reshape(-1) + cuda.zeros(0, "float32")',
}

local function mistake(draft)
  local closed = #draft.variables > 0 and pick(draft.variables)
  if closed and not Draft.is_open(closed.buffer) then
    return draft:emit("attempt(function() local _ = 0.5 * $1 end)", closed)
  end
  return draft:emit(("attempt(function() local _ = %s end)"):format(pick(MISTAKES)),
    expressions.as(draft, expressions.any(draft), "float32"))
end

local FAULTS = {
  "local y = $1 ^ $1 + $1; settle(); note(y)",
  'local y = cuda.zeros($1.shape, "uint8"); y:assign($1 + $1); settle(); note(y)',
}

local function fault(draft)
  if draft.graph then return end
  local integers = draft:keep(expressions.as(draft, expressions.any(draft), "int32"))
  return integers.buffer.contiguous
    and draft:emit(("attempt(function() %s end)"):format(pick(FAULTS)), integers)
end

local function take_pointer(draft)
  local variable = not draft.graph and draft:find(function(buffer) return buffer.contiguous end)
  if not variable then return end
  local pointer = draft:term("pointer($1)", variable)
  pointer.code, pointer.target = draft:new_name("p"), variable.buffer
  table.insert(draft.pointers, pointer)
  return draft:emit("$1 = pointer($2)", pointer, variable)
end

local function use_pointer(draft)
  local pointer = not draft.graph and #draft.pointers > 0 and pick(draft.pointers)
  if not pointer or not Draft.is_open(pointer.target) then return end
  if chance(0.6) then return draft:emit(chance(0.7) and "poke($1)" or "note(peek($1))", pointer) end
  return draft:keep(draft:term(pick { "wrap($1)", "wrap($1)", "wrap_backwards($1)" }, pointer))
end

local function borrow(draft)
  if not world.host or draft.depth > 0 then return end
  if chance(0.4) then
    draft.globals.give_back()
    return draft:emit("give_back()")
  end
  return draft:keep(draft:term(("borrowed(%s, %d)"):format(Draft.list(draft.lengths),
    math.random(0, world.TAME))))
end

-- Blocks.

---@param draft fusing.Draft
---@param block table
---@param first? function the kind of its first statement
local function fill(draft, block, first)
  draft.depth = draft.depth + 1
  draft:within(block, function()
    if first then first(draft) end
    for _ = 1, math.random(3) do Draft.choose(STATEMENTS, draft) end
  end)
  draft.depth = draft.depth - 1
  return true
end

---The longer loops repeat an expression often enough for it to be compiled, and then to be fused.
local function loop(draft)
  if draft.depth > 1 or draft.in_loop then return end
  draft.in_loop = true
  fill(draft, { open = ("for round = 1, %d do"):format(math.random(2, 6)), close = "end" },
    chance(0.6) and carry or nil)
  draft.in_loop = false
  return true
end

local function on_stream(draft)
  local open = pick {
    "do local _ <close> = cuda.use(s1)", "do local _ <close> = cuda.use(s2)",
    not draft.graph and "do local s <close> = cuda.stream(); local _ <close> = cuda.use(s)" or nil,
  }
  return draft.depth < 2 and fill(draft, { open = open, close = "end" })
end

local function profiled(draft)
  return draft.depth == 0 and fill(draft, { open = "cuda.profile(function()", close = "end)" })
end

---What a recording makes is local to it. It returns the values that it has not dropped.
local function record(draft)
  if draft.graph or draft.depth > 1 then return end
  local block, first = {}, draft.count + 1
  draft.graph = block
  fill(draft, block)
  draft.graph = nil
  local locals, results = { "_" }, {}
  for number = first, draft.count do table.insert(locals, "x" .. number) end
  for _, variable in ipairs(draft.variables) do
    if variable.graph == block then
      variable.graph, variable.block = nil, draft.block
      table.insert(results, variable.code)
    end
  end
  local name = draft:new_name("g")
  table.insert(draft.graphs, name)
  block.open = ("%s = recorded(function() local %s"):format(
    table.concat({ name, table.unpack(results) }, ", "), table.concat(locals, ", "))
  block.close = ("return %s end)"):format(table.concat(results, ", "))
  return true
end

local function replay(draft)
  return not draft.graph and #draft.graphs > 0
    and draft:emit(("%s:launch(%s)"):format(pick(draft.graphs), pick { "", "", "s1" }))
end

STATEMENTS = {
  { 26, compute }, { 2, input }, { 5, view }, { 1, map_to_two }, { 4, carry }, { 1, accumulate },
  { 24, write }, { 8, read }, { 7, let_go }, { 1, close_temporary }, { 3, collect }, { 4, wait },
  { 8, retune }, { 1.5, mistake }, { 0.7, fault }, { 4, take_pointer }, { 20, use_pointer },
  { 8, borrow }, { 7, loop }, { 4, on_stream }, { 0.5, profiled }, { 4, record }, { 12, replay },
}

---@class fusing.Program
---@field seed integer
---@field mode string that it starts in
---@field large integer
---@field statements fusing.Statement[]

---A seed gives the same work whatever the modes are, but other work under a host.
---@param seed integer
---@param how string|number a mode for the whole program; or the share of programs that wait for
---their kernels, with the modes left to the seed
---@return fusing.Program
function programs.generate(seed, how)
  local dtype_menus = menus.of(seed)
  math.randomseed(seed, 2)
  local large, lot = pick { 1, 16, 256, 1 << 20 }, math.random()
  local mode, changes = pick { "plain", "usual" }, chance(0.4)
  local modes = { "plain", "plain", "usual", "usual", "off" }
  if type(how) == "string" then
    mode, modes = how, { how, how, how, how, how }
  elseif lot < how then
    mode, modes = "wait", { "wait", "wait", "plain", "usual", "off" }
  end

  local draft = Draft.new(world.enter("off", large))
  draft.menus, draft.guest, draft.modes = dtype_menus, pick(menus.DTYPES), changes and modes or {}
  draft.depth, draft.pointers, draft.graphs = 0, {}, {}
  draft:input(draft.lengths, "float32")
  for _ = 1, math.random(4, 20) do Draft.choose(STATEMENTS, draft) end

  -- A value that is read before those made from it is stored at once, so the order matters.
  local reads, order = {}, pick { "last first", "last first", "shuffled" }
  for _, variable in ipairs(draft.variables) do
    if Draft.is_open(variable.buffer) then
      table.insert(reads, order == "shuffled" and math.random(#reads + 1) or 1, variable)
    end
  end
  for _, variable in ipairs(reads) do draft:emit("note($1)", variable) end
  world.leave()
  return { seed = seed, mode = mode, large = large, statements = draft.block }
end

return programs
