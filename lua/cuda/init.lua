-- The functions and methods that are written in Lua. Each module is loaded when one of its
-- functions is first called, and returns them in a table by name.

local native = require "cuda.native"

native.extend("cuda", "cuda.graph", { "graph" })
native.extend("cuda", "cuda.timing", { "time" })
native.extend("cuda.Buffer", "cuda.format", { "__tostring" })
native.extend("cuda.Stream", "cuda.await", { "await" })
