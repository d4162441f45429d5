-- Ranks the pages of a random web. In each round, every page shares its rank among its links.

local cuda = require "cuda"

local n = cuda.device().is_cpu and 1000 or 200000
local LINKS, DAMPING = 5 * n, 0.85
local random = cuda.random(1)

-- Links favour the first pages.
local from = random:integers(LINKS, 1, n)
local to = random:choice(n, LINKS, { p = cuda.range(1, n):reciprocal() })
local degree = from:bincount { length = n }

local rank, rounds = cuda.full(n, 1 / n), 0
repeat
  local before = rank
  local received = to:bincount { length = n, weights = (rank / degree)[from] }
  -- A page with no links shares its rank among all.
  local stranded = cuda.where(degree:eq(0), rank, 0):sum { keepdims = true }
  rank = DAMPING * (received + stranded / n) + (1 - DAMPING) / n
  rounds = rounds + 1
until (rank - before):abs():sum() < 1e-10

-- One more round in plain Lua must change nothing.
local ranks, sources, degrees = rank:totable(), from:totable(), degree:totable()
local received, shared = {}, 0
for link, page in ipairs(to:totable()) do
  local share = ranks[sources[link]] / degrees[sources[link]]
  received[page], shared = (received[page] or 0) + share, shared + share
end
for page = 1, n do
  local expected = DAMPING * ((received[page] or 0) + (1 - shared) / n) + (1 - DAMPING) / n
  assert(math.abs(ranks[page] - expected) < 1e-9, "wrong result")
end

local best, pages = rank:topk(3)
print(("%d pages, %d rounds"):format(n, rounds))
for place = 1, #pages do print(("page %d has rank %.4f"):format(pages[place], best[place])) end
