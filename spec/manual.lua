-- What api/ declares, as the REPL reads it, and its entries by name in `named`.

local cuda = require "cuda"

local native = cuda._require "cuda.native"
local manual = cuda._require "cuda.repl.manual"(native.embedded_names(), native.embedded)

local named = {}
for _, entry in ipairs(manual.entries) do named[entry.name] = entry end

return { entries = manual.entries, types = manual.types, named = named }
