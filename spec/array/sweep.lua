-- Chooses among the cases of a comparison with NumPy. Each case compiles a kernel, so a plain run
-- takes a fixed sample. LUACUDA_SWEEP=1/1 takes them all, and 3/16 the third of 16 shares.

local sweep = {}

local share, shares = (os.getenv("LUACUDA_SWEEP") or ""):match("^(%d+)/(%d+)$")
share, shares = tonumber(share), tonumber(shares)

-- Every way to take one item from each list.
function sweep.product(list, ...)
  if not list then return { {} } end
  local all = {}
  for _, item in ipairs(list) do
    for _, rest in ipairs(sweep.product(...)) do all[#all + 1] = { item, table.unpack(rest) } end
  end
  return all
end

-- Calls `check` with the items of each case in `always`, and of `count` cases of `all`. The name
-- seeds both the choice and the data, so a spec runs the same alone as among others.
function sweep.run(name, always, count, all, check)
  local seed = share or 0
  for _, byte in ipairs { name:byte(1, -1) } do seed = seed * 31 + byte end
  math.randomseed(seed)
  local cases = { table.unpack(always) }
  if share then
    for index = share, #all, shares do cases[#cases + 1] = all[index] end
  else
    for _ = 1, count do cases[#cases + 1] = all[math.random(#all)] end
  end
  for _, case in ipairs(cases) do check(table.unpack(case)) end
end

return sweep
