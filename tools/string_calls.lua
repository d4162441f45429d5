-- Rewrites `text:find(...)` as `string.find(text, ...)`, and so for each of the string library's
-- functions. All strings of a state share one metatable, which is the host's to change, so the
-- embedded modules must not find their methods through it. They have no other methods of those
-- names. Every line keeps its number.

local KEYWORDS = {}
for word in ([[and break do else elseif end false for function goto if in local nil not or repeat
  return then true until while]]):gmatch("%S+") do
  KEYWORDS[word] = true
end

local OPENERS = { [")"] = "(", ["]"] = "[", ["}"] = "{" }

---@param source string
---@param first integer
---@return integer last
---@return "space"|"name"|"string"|"other" kind
local function scan(source, first)
  local dashes, level = source:match("^(%-?%-?)%[(=*)%[", first)
  if level and dashes ~= "-" then
    local _, last = source:find("]" .. level .. "]", first, true)
    return assert(last), dashes == "" and "string" or "space"
  end
  local space = source:match("^%-%-[^\n]*", first) or source:match("^%s+", first)
  if space then return first + #space - 1, "space" end
  local quote = source:match("^['\"]", first)
  if quote then
    local last = first + 1
    while source:sub(last, last) ~= quote do
      last = last + (source:sub(last, last) == "\\" and 2 or 1)
    end
    return last, "string"
  end
  local name = source:match("^[%a_][%w_]*", first)
  if name then return first + #name - 1, KEYWORDS[name] and "other" or "name" end
  local other = source:match("^%d[%w.]*", first) or source:match("^%.+", first)
    or source:match("^::", first) or "?"
  return first + #other - 1, "other"
end

---@alias tools.Token { text: string, kind: string, before: string, opener: integer? }

---@param source string
---@return tools.Token[] tokens each with the space before it; the last is empty
local function tokenize(source)
  local tokens, open, before, first = {}, {}, "", 1
  while first <= #source do
    local last, kind = scan(source, first)
    local text = source:sub(first, last)
    if kind == "space" then
      before = before .. text
    else
      table.insert(tokens, { text = text, kind = kind, before = before,
        opener = OPENERS[text] and table.remove(open) })
      if text:find("^[([{]$") then table.insert(open, #tokens) end
      before = ""
    end
    first = last + 1
  end
  table.insert(tokens, { text = "", kind = "other", before = before })
  return tokens
end

---The first token of the name, with its fields and calls, that ends at `last`.
---@param tokens tools.Token[]
---@param last integer
---@return integer
local function start_of(tokens, last)
  local first = tokens[last].opener or last
  local previous = tokens[first - 1]
  if not previous then return first end
  if tokens[last].kind == "name" then
    return previous.text:find("^[.:]$") and start_of(tokens, first - 2) or first
  end
  local is_suffix = previous.kind == "name" or previous.kind == "string" or previous.opener
  return is_suffix and start_of(tokens, first - 1) or first
end

---@param source string valid Lua
---@return string
return function(source)
  local tokens, prefixes, texts = tokenize(source), {}, {}
  for index, token in ipairs(tokens) do
    local name = token.text == ":" and tokens[index + 1].text
    if name and string[name] then
      assert(tokens[index + 2].text == "(", "a string's method needs parentheses: " .. name)
      local first = start_of(tokens, index - 1)
      -- The extra parentheses keep a call to one result, as a method's receiver is.
      prefixes[first] = ("_ENV.string.%s(("):format(name) .. (prefixes[first] or "")
      texts[index], texts[index + 1] = ")", ""
      texts[index + 2] = tokens[index + 3].text == ")" and "" or ","
    end
  end
  for index, token in ipairs(tokens) do
    local prefix = prefixes[index] and " " .. prefixes[index] or ""
    texts[index] = token.before .. prefix .. (texts[index] or token.text)
  end
  return table.concat(texts)
end
