-- Writes the C table of the files that the library carries: embed.lua OUTPUT FILE...
-- A file's name in the table is its path without a leading "lua/".

local output = assert(io.open(arg[1], "w"))
output:write('#include "core/embedded.h"\n\nconst EmbeddedFile EMBEDDED_FILES[] = {\n')
for _, path in ipairs(table.move(arg, 2, #arg, 1, {})) do
  local file <close> = assert(io.open(path, "rb"))
  local text = file:read("a")
  local literal = text:gsub('[%c"\\?\128-\255]', function(byte)
    return ("\\%03o"):format(byte:byte()) .. (byte == "\n" and '"\n"' or "")
  end)
  output:write(('{"%s", %d,\n"%s"},\n'):format(path:gsub("^lua/", ""), #text, literal))
end
output:write("{NULL, 0, NULL}};\n")
assert(output:close())
