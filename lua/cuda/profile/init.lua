-- cuda.profile, and the command's --profile and --trace.

local check = require "cuda.check"
local native = require "cuda.native"
local report = require "cuda.profile.report"

local M = {}

---@class cuda.Profiler
---@field close fun(self: cuda.Profiler) also puts the trace in place

local FIGURES = { __name = "cuda.Profile", __tostring = report.format }

---@type table<cuda.Profiler, true>
local profilers = setmetatable({}, { __mode = "k" })

---@param a cuda.ProfileEntry
---@param b cuda.ProfileEntry
---@return boolean
local function comes_first(a, b)
  if a.seconds ~= b.seconds then
    return a.seconds > b.seconds
  end
  return a.line < b.line
end

---@param profiler cuda.Profiler
---@return cuda.Profile
---@return string? problem why the trace could not be written
local function take_figures(profiler)
  local figures, entries, problem = native.end_profile(profiler)
  table.sort(entries, comes_first)
  figures.operations, figures.ranges, figures.device_seconds = {}, {}, 0.0
  for _, entry in ipairs(entries) do
    if entry.kind == "range" then
      table.insert(figures.ranges, entry)
    else
      table.insert(figures.operations, entry)
      figures.device_seconds = figures.device_seconds + entry.seconds
    end
  end
  return setmetatable(figures, FIGURES), problem
end

---@param fn function
---@param options? cuda.ProfileOptions
---@return cuda.Profile, any ...
function M.profile(fn, options)
  check.argument(type(fn) == "function", 1, "function", fn)
  local profiler <close> = native.begin_profile(check.options(2, options, { trace = "any" }))
  profilers[profiler] = true
  local results = table.pack(fn())
  native.wait_for_profile(profiler)
  local figures, problem = take_figures(profiler)
  if problem then
    error(problem, 0)
  end
  return figures, table.unpack(results, 1, results.n)
end

---For os.exit, which closes no variables.
function M.close_profiles()
  for profiler in pairs(profilers) do
    profiler:close()
  end
end

---Profiles all that the command runs from now on.
---@param shows_table boolean
---@param trace? string
---@return fun(): string, string? finish gives the text for stderr and any problem, without waiting
function M.profile_command(shows_table, trace)
  local profiler = native.begin_profile { trace = trace }
  return function()
    local figures, problem = take_figures(profiler)
    local lines = shows_table and { report.format(figures) } or report.caveats(figures)
    lines[#lines + 1] = ""
    return table.concat(lines, "\n"), problem
  end
end

return M
