-- The REPL's colours.

local CODES = { error = 31, string = 32, number = 36, constant = 35, faint = 2, heading = 1 }

---@alias repl.Paint fun(role: string, text: string): string

---Returns a painter, which leaves text plain unless it goes to a terminal that wants colour.
---@param on_terminal boolean
---@return repl.Paint
return function(on_terminal)
  if not on_terminal or (os.getenv("NO_COLOR") or "") ~= "" or os.getenv("TERM") == "dumb" then
    return function(_, text) return text end
  end
  return function(role, text) return ("\27[%dm%s\27[0m"):format(CODES[role], text) end
end
