-- Compiles the REPL's inputs so that their locals last. A kept local is a real upvalue of each
-- later input, so closures, and kernels made from them, see it exactly as they would in a file.

local CHUNK_NAME = "=stdin"

---@class repl.Local
---@field holder function returns its value; its upvalue is the variable, unless that is a constant
---@field declaration string

---@class repl.Scope
---@field locals table<string, repl.Local>
local Scope = {}
Scope.__index = Scope

---@return repl.Scope
function Scope.new() return setmetatable({ locals = {} }, Scope) end

---Tells what `code` is, without running it.
---@param code string
---@return "expression"|"statement"|"unfinished"|"invalid" kind
---@return string? problem
function Scope.classify(code)
  local expression, expression_problem = load("return " .. code, CHUNK_NAME, "t")
  if expression then return "expression" end
  local statement, problem = load(code, CHUNK_NAME, "t")
  if statement then return "statement" end
  for _, message in ipairs { problem, expression_problem } do
    if message:find("<eof>$") then return "unfinished", message end
  end
  return "invalid", problem
end

---Makes a new local, as `local name = value` would.
---@param name string
---@param value any
function Scope:define(name, value)
  self.locals[name] = { holder = function() return value end, declaration = "local " .. name }
end

---What `name` stands for in the next input.
---@param name string
---@return any
function Scope:get(name)
  if self.locals[name] then return self.locals[name].holder() end
  return _G[name]
end

---The words of `code` that could be variables.
---@param code string
---@return string[]
local function names_in(code)
  local names, seen = {}, { _ENV = true }
  for name in code:gmatch("[A-Za-z_][A-Za-z0-9_]*") do
    if not seen[name] and load("local " .. name) then names[#names + 1] = name end
    seen[name] = true
  end
  return names
end

local GLOBAL = {}
local ALL_GLOBAL = setmetatable({}, { __index = function() return GLOBAL end })

---Keeps the locals that are in scope after `code`. The compiler tells which they are: the probe
---of a name has it as an upvalue, holds its constant value, or looks it up in the table given.
---@param code string
---@param probes table<string, function>
function Scope:keep(code, probes)
  for name, probe in pairs(probes) do
    local value, old = probe(ALL_GLOBAL), self.locals[name]
    if not debug.getupvalue(probe, 1) then
      if value ~= GLOBAL then
        local literal = ("%q"):format(value):gsub("\n", "n")
        local declaration = ("local %s <const> = %s"):format(name, literal)
        self.locals[name] = { holder = probe, declaration = declaration }
      end
    elseif not (old and debug.upvalueid(old.holder, 1) == debug.upvalueid(probe, 1)) then
      local assignable = load(("%s\n;%s = nil"):format(code, name))
      local declaration = "local " .. name .. (assignable and "" or " <const> = {}")
      self.locals[name] = { holder = probe, declaration = declaration }
    end
  end
end

---Splits a chunk before its last statement if that is a `return`, which nothing may follow.
---@param code string
---@return string body
---@return string ending
local function split_return(code)
  if load(code .. "\n;do end") then return code, "" end
  local body, ending = "", code
  local keyword = "%f[%w_]return%f[^%w_]"
  local position = code:find(keyword)
  while position do
    local before, after = code:sub(1, position - 1), code:sub(position)
    if load(before .. ";do end " .. after) and load(before .. "\n;do end") then
      body, ending = before, after
    end
    position = code:find(keyword, position + 1)
  end
  return body, ending
end

---Compiles an expression or a chunk.
---@param code string
---@return function? input
---@return string? problem
function Scope:compile(code)
  local names, declarations, probes = names_in(code), {}, {}
  for index, name in ipairs(names) do
    local kept = self.locals[name]
    declarations[#declarations + 1] = kept and kept.declaration
    probes[index] = ("%s = function(_ENV) return %s end"):format(name, name)
  end

  local body, ending = split_return(code)
  local attempts = { code }
  if Scope.classify(code) == "expression" then
    -- With no tail call, errors from the library can still name this line.
    attempts = { "return __pass(" .. code:gsub("%s+$", "") .. ")", "return " .. code }
  elseif body:find("local") then
    local gap = ending == "" and "\n" or ""
    attempts = { ("%s%s;__keep{%s} %s"):format(body, gap, table.concat(probes, ","), ending), code }
  end

  local preface = ("local __pass, __keep = ... %s return function(...) "):format(
    table.concat(declarations, ";")
  )
  local factory, problem
  for _, attempt in ipairs(attempts) do
    if not factory then factory, problem = load(preface .. attempt .. "\nend", CHUNK_NAME, "t") end
  end
  if not factory then return nil, problem end

  local input = factory(function(...) return ... end, function(found) self:keep(body, found) end)
  for index = 1, debug.getinfo(input, "u").nups do
    local kept = self.locals[debug.getupvalue(input, index)]
    if kept then debug.upvaluejoin(input, index, kept.holder, 1) end
  end
  return input
end

return Scope
