-- The writes to the hash and the sorted sets, gathered so that a batch takes one command of each kind.

local writes = {}
local put, deleted, scored, unscored, listed, unlisted = {}, {}, {}, {}, {}, {}
-- Most scores of a batch are the same, and formatting a number is slow.
local last_score, last_text

-- Stores a record. With a `score`, it goes into the `deadlines` index.
function writes.put(field, bytes, score)
  local n = #put
  put[n + 1], put[n + 2] = field, bytes
  if score then
    if score ~= last_score then last_score, last_text = score, string.format("%d", score) end
    n = #scored
    scored[n + 1], scored[n + 2] = last_text, field
  end
end

function writes.delete(field)
  deleted[#deleted + 1] = field
end

function writes.clear_score(field)
  unscored[#unscored + 1] = field
end

function writes.list(name)
  local n = #listed
  listed[n + 1], listed[n + 2] = "0", name
end

function writes.unlist(name)
  unlisted[#unlisted + 1] = name
end

local function send(name, key, values)
  -- The step is even, to keep pairs together. It is small enough for `unpack` to fit in Lua's stack.
  for from = 1, #values, 2000 do
    redis.call(name, key, unpack(values, from, math.min(from + 1999, #values)))
  end
end

local function is_any_put_deleted()
  local is_deleted = {}
  for i = 1, #deleted do is_deleted[deleted[i]] = true end
  for i = 1, #put, 2 do
    if is_deleted[put[i]] then return true end
  end
end

function writes.send()
  assert(not (deleted[1] and is_any_put_deleted()), "no field is both put and deleted in one call")
  send("HSET", LOCKS, put)
  send("HDEL", LOCKS, deleted)
  send("ZADD", DEADLINES, scored)
  send("ZREM", DEADLINES, unscored)
  send("ZADD", ORDER, listed)
  send("ZREM", ORDER, unlisted)
  put, deleted, scored, unscored, listed, unlisted = {}, {}, {}, {}, {}, {}
end

return writes
