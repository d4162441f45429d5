-- Prints docs/reference.md: reference.lua API_FILE...

local manual = dofile("lua/cuda/repl/manual.lua")({ ... }, function(path)
  local file <close> = assert(io.open(path))
  return file:read("a")
end)

local lines = {}

---@param ... string
local function add(...) table.move({ ... }, 1, select("#", ...), #lines + 1, lines) end

---@param text string
---@return string
local function cell(text) return (text:gsub("%s+", " "):gsub("|", "\\|")) end

---@param heading string
---@param rows string[][] a name, a type and a description each
local function add_table(heading, rows)
  if not rows[1] then return end
  add(("| %s | Type | |"):format(heading), "|---|---|---|")
  for _, row in ipairs(rows) do
    add(("| %s | `%s` | %s |"):format(row[1], cell(row[2]), cell(row[3])))
  end
  add ""
end

---@param entry repl.Entry
local function add_function(entry)
  add("#### `" .. entry.signature .. "`", "", entry.text, "")
  for _, parameter in ipairs(entry.parameters) do
    local text = parameter.text ~= "" and ": " .. parameter.text or ""
    add(("- `%s` (`%s`)%s"):format(parameter.name, parameter.type, text))
  end
  for _, result in ipairs(entry.results) do
    local text = result.text ~= "" and ": " .. result.text or ""
    add(("- Returns %s`%s`%s"):format(result.name and result.name .. ", " or "", result.type, text))
  end
  if lines[#lines] ~= "" then add "" end
end

---@param entry repl.Entry a class or an alias
local function add_type(entry)
  add("### " .. entry.name, "")
  if entry.text ~= "" then add(entry.text, "") end
  if entry.type then
    add((entry.kind == "class" and "Extends `%s`." or "Stands for `%s`."):format(entry.type), "")
  end
  for _, choice in ipairs(entry.choices) do
    add(("- `%s`%s"):format(choice.type, choice.text ~= "" and ": " .. choice.text or ""))
  end
  if entry.choices[1] then add "" end
  local rows = {}
  for _, member in ipairs(entry.members) do
    if member.kind == "field" then
      rows[#rows + 1] = { "`" .. member.member .. "`", member.type or "any", member.text }
    end
  end
  add_table("Field", rows)
end

local topics, contents = {}, {}
for _, entry in ipairs(manual.entries) do
  if not topics[entry.topic] then
    topics[entry.topic], topics[#topics + 1] = {}, entry.topic
    contents[#topics] = ("[%s](#%s)"):format(entry.topic, entry.topic)
  end
  table.insert(topics[entry.topic], entry)
end

add("# Reference", "")
add("`make reference` makes this page from the definitions in `api/`, which also serve editors and")
add("the REPL's `help`.", "", "Topics: " .. table.concat(contents, ", ") .. ".", "")
for _, topic in ipairs(topics) do
  add("## " .. topic, "")
  local heading
  for _, entry in ipairs(topics[topic]) do
    if entry.kind == "class" or entry.kind == "alias" then add_type(entry) end
  end
  for _, entry in ipairs(topics[topic]) do
    if entry.kind == "function" then
      if not heading then add("### Functions and methods", "") end
      heading = true
      add_function(entry)
    end
  end
end
io.write((table.concat(lines, "\n"):gsub("```lua\n", "```lua fragment\n")))
