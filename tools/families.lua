-- Writes the module that gives `cuda` and its buffers the functions of lua/cuda/array/families/,
-- without loading any: `function M.name` is one of the module, and `function M:name` a method.

local CLASSES = { { "%.", "cuda" }, { ":", "cuda.Buffer" } }

---@param paths string[] of any embedded files
---@return string source
return function(paths)
  local lines = { 'local extend = require("cuda.native").extend' }
  for _, path in ipairs(paths) do
    local family = path:match("^lua/cuda/array/families/([%w_]+)%.lua$")
    local file <close> = family and assert(io.open(path))
    local text = file and file:read("a") or ""
    for _, class in ipairs(CLASSES) do
      local names = {}
      for name in text:gmatch("\nfunction M" .. class[1] .. "([%w_]+)") do
        table.insert(names, ("%q"):format(name))
      end
      if #names > 0 then
        table.insert(lines, ('extend(%q, "cuda.array.families.%s", { %s })')
          :format(class[2], family, table.concat(names, ", ")))
      end
    end
  end
  return table.concat(lines, "\n")
end
