-- Tab completion. It indexes values to follow a path such as `a.b[1].c`, but calls nothing.

local native = require "cuda.native"

local MOST_LISTED = 200
local COMMANDS = { "help", "quit", "time" }
local KEYWORDS = {
  "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if", "in",
  "local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while",
}

---@param scope repl.Scope
---@param path string
---@return any
local function follow(scope, path)
  local name, rest = path:match("^([%w_]*)(.*)$")
  local value = scope:get(name)
  for key in rest:gmatch("[%w_]+") do value = value[tonumber(key) or key] end
  return value
end

---@param value any
---@return table<any, any> members
local function members_of(value)
  local members, seen = {}, {}
  while value ~= nil and not seen[value] do
    seen[value] = true
    local metatable = debug.getmetatable(value) or {}
    local own = type(value) == "table" and value or native.classes[metatable.__name]
    for name, member in next, own or {} do
      if members[name] == nil then members[name] = member end
    end
    value = rawget(metatable, "__index")
  end
  return members
end

---@param scope repl.Scope
---@param before string the text before the word
---@return string[] names
local function candidates(scope, before)
  if before:find("^%s*:$") then return COMMANDS end
  local path, separator = before:gsub("%.%.", " "):match("([%a_][%w_.%[%]]*)([.:])$")
  if not path and before:find("[^.][.:]$") then return {} end
  if not path then
    local names = table.move(KEYWORDS, 1, #KEYWORDS, 1, {})
    for name in pairs(scope.locals) do names[#names + 1] = name end
    for name in next, _G do names[#names + 1] = name end
    return names
  end
  -- In `list[point.`, the path starts after the open bracket.
  path = path:match("^.*%[([^%]]*)$") or path
  local names = {}
  for name, member in pairs(members_of(follow(scope, path))) do
    if separator == "." or type(member) == "function" then names[#names + 1] = name end
  end
  return names
end

---@param names string[]
---@param width integer
---@return string
local function in_columns(names, width)
  local longest, cells = 0, {}
  for _, name in ipairs(names) do longest = math.max(longest, #name) end
  local per_line = math.max(1, width // (longest + 2))
  for index = 1, math.min(#names, MOST_LISTED) do
    local name = names[index]
    cells[index] = name .. (index % per_line == 0 and "\n" or (" "):rep(longest + 2 - #name))
  end
  if #names > MOST_LISTED then cells[#cells + 1] = ("... %d more"):format(#names - MOST_LISTED) end
  return (table.concat(cells):gsub("%s+$", ""))
end

---@param scope repl.Scope
---@param text string the input up to the cursor
---@param width integer
---@return string? addition what to insert
---@return string? listing the choices, when they have nothing more in common
return function(scope, text, width)
  local line = text:match("[^\n]*$")
  if not line:find("%S") then return "  " end
  local word = line:match("[%w_]*$")
  local matches, seen = {}, {}
  for _, name in ipairs(candidates(scope, line:sub(1, #line - #word))) do
    local is_name = type(name) == "string" and name:find(word == "" and "^%a[%w_]*$" or "^[%w_]+$")
    if is_name and name:sub(1, #word) == word and not seen[name] then
      matches[#matches + 1], seen[name] = name, true
    end
  end
  if #matches == 0 then return end
  table.sort(matches)

  local first, last, common = matches[1], matches[#matches], #word
  while common < #first and first:byte(common + 1) == last:byte(common + 1) do
    common = common + 1
  end
  if common > #word or #matches == 1 then return first:sub(#word + 1, common) end
  return nil, in_columns(matches, width)
end
