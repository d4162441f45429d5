-- A profile as text.

local M = {}

local MAX_ROWS = 40

local TIME_UNITS = { { 1, "s" }, { 1e-3, "ms" }, { 1e-6, "us" } }
local BYTE_UNITS = { { 1 << 30, "GiB" }, { 1 << 20, "MiB" }, { 1 << 10, "KiB" }, { 1, "B" } }

---With a decimal point, whatever the locale.
---@param value number
---@param units {[1]: number, [2]: string}[] the largest first
---@return string
local function in_units(value, units)
  local index = 1
  while index < #units and value < units[index][1] do
    index = index + 1
  end
  local size, name = table.unpack(units[index])
  local hundredths = math.floor(value / size * 100 + 0.5)
  local fraction = name == "B" and "" or (".%02d"):format(hundredths % 100)
  return ("%d%s %s"):format(hundredths // 100, fraction, name)
end

---@param bytes string
---@return string
local function escape(bytes)
  return ("\\x%02x"):rep(#bytes):format(bytes:byte(1, -1))
end

---Spells out what a terminal would act on, and what is not UTF-8.
---@param text string
---@return string
local function printable(text)
  local pieces, position = {}, 1
  repeat
    local _, bad = utf8.len(text, position)
    pieces[#pieces + 1] = text:sub(position, bad and bad - 1)
    pieces[#pieces + 1] = bad and escape(text:sub(bad, bad))
    position = (bad or #text) + 1
  until not bad
  return (table.concat(pieces):gsub("[\0-\31\127]", escape):gsub("\xc2[\x80-\x9f]", escape))
end

---Numbers go to the right of their columns. The name comes last, as it can be of any length.
---@param rows string[][]
---@param lines string[] receives them
local function add_aligned(rows, lines)
  local widths, count = {}, #rows[1]
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, utf8.len(cell) or 0)
    end
  end
  for _, row in ipairs(rows) do
    for column = 1, count - 1 do
      local padding = (" "):rep(widths[column] - utf8.len(row[column]))
      row[column] = column == count - 1 and row[column] .. padding or padding .. row[column]
    end
    lines[#lines + 1] = table.concat(row, "  ")
  end
end

---@param entries cuda.ProfileEntry[]
---@param heading string[]
---@param lines string[] receives the table
local function add_table(entries, heading, lines)
  if #entries == 0 then
    return
  end
  local rows = { heading }
  for i = 1, math.min(#entries, MAX_ROWS) do
    local entry = entries[i]
    local timed = entry.calls - entry.untimed_calls
    rows[i + 1] = {
      tostring(entry.calls),
      in_units(entry.seconds, TIME_UNITS) .. (timed < entry.calls and "+" or ""),
      timed > 0 and in_units(entry.seconds / timed, TIME_UNITS) or "",
      entry.bytes > 0 and in_units(entry.bytes, BYTE_UNITS) or "",
      printable(entry.source) .. (entry.line > 0 and ":" .. entry.line or ""),
      printable(entry.name),
    }
  end
  add_aligned(rows, lines)
  if #entries > MAX_ROWS then
    local rest = 0
    for i = MAX_ROWS + 1, #entries do
      rest = rest + entries[i].seconds
    end
    local text = "and %d more, with %s in all"
    lines[#lines + 1] = text:format(#entries - MAX_ROWS, in_units(rest, TIME_UNITS))
  end
  lines[#lines + 1] = ""
end

---What the figures and the trace leave out.
---@param profile cuda.Profile
---@return string[] lines
function M.caveats(profile)
  local lines, untimed = {}, 0
  for _, entry in ipairs(profile.operations) do
    untimed = untimed + entry.untimed_calls
  end
  if untimed > 0 then
    local text = "not timed: %d of the calls, which failed, never ended or stood in a stalled queue"
    lines[1] = text:format(untimed)
  end
  if profile.dropped_spans > 0 then
    lines[#lines + 1] = ("the trace is full, and lacks %d spans"):format(profile.dropped_spans)
  end
  return lines
end

---@param profile cuda.Profile
---@return string
function M.format(profile)
  local lines = {}
  add_table(profile.operations, { "calls", "device time", "each", "bytes", "line", "name" }, lines)
  add_table(profile.ranges, { "calls", "host time", "each", "", "line", "range" }, lines)
  lines[#lines + 1] = ("time         %s, and %s of device work"):format(
    in_units(profile.seconds, TIME_UNITS),
    in_units(profile.device_seconds, TIME_UNITS)
  )
  lines[#lines + 1] = ("compile time %s (compiles: %d, cache hits: %d)"):format(
    in_units(profile.compile_seconds, TIME_UNITS),
    profile.compiles,
    profile.cache_hits
  )
  lines[#lines + 1] = ("peak memory  %s, and %s pinned"):format(
    in_units(profile.peak_memory, BYTE_UNITS),
    in_units(profile.peak_pinned_memory, BYTE_UNITS)
  )
  return table.concat(table.move(M.caveats(profile), 1, 2, #lines + 1, lines), "\n")
end

return M
