-- Runs the benchmark: run.lua [PATTERN...] measures the rows whose "group.name" matches one.
--
-- A group is rows/GROUP.lua, which returns a list of Row. The peers of a row do the same work under
-- the same name: in rows/GROUP.py for Python (see peer.py), or in a C program (see peer.h). Each
-- peer is one process for the whole run, and all take turns, a sample at a time. If BENCH_PEERS is
-- set, only the peers that it lists run, as in BENCH_PEERS=torch.compile,C:bare.

local folder = arg[0]:match("^(.*)/") or "."
package.path = folder .. "/?.lua;" .. package.path

local cuda = require "cuda"
local measure = require "measure"
local peers = require "peers"
local report = require "report"

---@class bench.Row
---@field name string
---@field title string
---@field setup fun(): (fun(): number) returns a sampler, which checks its result and gives seconds
---@field peers? string[] keys of LIBRARIES in peer.py, or "C:PROGRAM"
---@field rivals? table<string, fun(): (fun(): number)> peers that are written in Lua, by name
---@field target? number the most that our time may be, as a ratio to the fastest peer's
---@field against? string the one peer that the target is about
---@field agrees? boolean our time misses the target when it is as much too low
---@field limit? number the most that our time may be, in seconds
---@field bytes? integer moved in a sample, to show a rate
---@field cpu? boolean whether it also runs on the CPU device
---@field rounds? integer

local ROUNDS = 7

---@param id string
---@return boolean
local function is_wanted(id)
  for _, pattern in ipairs(arg) do
    if id:find(pattern) then
      return true
    end
  end
  return #arg == 0
end

---@param peer string
---@return boolean
local function is_peer_wanted(peer)
  local list = os.getenv("BENCH_PEERS")
  return not list or ("," .. list .. ","):find("," .. peer .. ",", 1, true) ~= nil
end

---@return {id: string, row: bench.Row}[]
local function wanted_rows()
  local wanted = {}
  local listing <close> = assert(io.popen("ls " .. measure.quote(folder .. "/rows")))
  for group in listing:read("a"):gmatch("([%w_]+)%.lua\n") do
    for _, row in ipairs(require("rows." .. group)) do
      local id = group .. "." .. row.name
      if is_wanted(id) and (row.cpu or not cuda.device().is_cpu) then
        wanted[#wanted + 1] = { id = id, row = row }
      end
    end
  end
  return wanted
end

---@param id string
---@param row bench.Row
---@param running bench.Peers
---@return table<string, number[]> samples by contender
local function run_row(id, row, running)
  local contenders = { { name = "luacuda", sample = row.setup() } }
  for name, setup in pairs(row.rivals or {}) do
    contenders[#contenders + 1] = { name = name, sample = setup() }
  end
  for _, name in ipairs(row.peers or {}) do
    local sample = running:sampler(name, id)
    contenders[#contenders + 1] = sample and { name = name:match("^[^:]*"), sample = sample }
  end

  local samples = {}
  for round = 0, row.rounds or ROUNDS do
    for _, contender in ipairs(contenders) do
      local seconds = contender.sample()
      -- Round 0 only warms up.
      samples[contender.name] = round == 0 and {} or samples[contender.name]
      samples[contender.name][round] = round > 0 and seconds or nil
    end
  end
  return samples
end

local rows = wanted_rows()
local running <close> = peers.new(folder)
for _, entry in ipairs(rows) do
  for _, name in ipairs(not cuda.device().is_cpu and entry.row.peers or {}) do
    if is_peer_wanted(name) then
      running:start(name)
    end
  end
end

report.heading(cuda.device())
local failures = 0
for _, entry in ipairs(rows) do
  local ok, result = pcall(run_row, entry.id, entry.row, running)
  if ok then
    report.row(entry.row, result)
  else
    failures = failures + 1
    report.failure(entry.row, result)
  end
  running:release()
  collectgarbage()
  cuda.device():trim()
end
assert(failures == 0, failures .. " rows failed")
