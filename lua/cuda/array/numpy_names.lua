-- What to write for a name of NumPy's, for errors to suggest. It reads the tables of docs/numpy.md.

local native = require "cuda.native"

local functions, options = {}, {}

local forms = functions
for line in native.embedded("docs/numpy.md"):gmatch("[^\n]+") do
  if line == "## Options" then forms = options end
  local names, form = line:match("^| (`.-`) | `(.*)` |$")
  for name in (names or ""):gmatch("[%w_]+") do
    forms[name] = form:gsub("\\|", "|"):gsub("name", name)
  end
end

---By what errors call the unknown name.
---@type table<string, table<string, string>>
return { ["buffer field"] = functions, option = options }
