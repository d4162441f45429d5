-- Keeps the REPL's inputs in ~/.luacuda_history, one a line. Each is appended as it is entered, so
-- a crash loses none and several REPLs can run at once. Without the file, history is not kept.

local MOST_KEPT = 1000

---@param path string
---@param mode string
---@param inputs string[]
local function write(path, mode, inputs)
  local file <close> = io.open(path, mode)
  if not file then return end
  for _, input in ipairs(inputs) do file:write(input:gsub("\n", "\r") .. "\n") end
end

---@param path string
---@return string[] inputs the newest ones, oldest first
local function read(path)
  local file <close> = io.open(path)
  local inputs = {}
  for line in (file and file:read("a") or ""):gmatch("([^\n]-)\r?\n") do
    inputs[#inputs + 1] = line:gsub("\r", "\n")
  end
  local newest = table.move(inputs, math.max(1, #inputs - MOST_KEPT + 1), #inputs, 1, {})
  if #inputs > 2 * MOST_KEPT then write(path, "w", newest) end
  return newest
end

---Gives the editor the saved inputs, and returns the function that adds one.
---@param console repl.Console
---@param editor repl.Editor
---@return fun(input: string)
return function(console, editor)
  local home = os.getenv("HOME")
  local path, previous = home and home .. "/.luacuda_history", nil
  if path then
    console.create_private(path)
    for _, input in ipairs(read(path)) do
      editor:remember(input)
      previous = input
    end
  end
  return function(input)
    input = input:gsub("%s+$", "")
    if input == previous or input == "" then return end
    previous = input
    editor:remember(input)
    if path then write(path, "a", { input }) end
  end
end
