std = "lua54"
max_line_length = 100
files["spec"] = { std = "+busted" }
-- Definitions only: their parameters and classes are never used.
files["api"] = { unused = false, ignore = { "241" } }
