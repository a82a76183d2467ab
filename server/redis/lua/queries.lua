-- The operations that only look.
local call = require("call")
local records = require("records")
local rules = require("rules")
local storage = require("storage")

local now = call.now

local queries = {}

-- found, later
function queries.inspect(lock, token, most, most_waiters)
  if call.recovering then return "later" end
  local own = rules.find(lock, token)
  local held = own and (own.state == HELD or own.state == REVOKED)
  local holders = {}
  for _, lease in ipairs(storage.holders(lock, 0, most)) do
    if lease.deadline >= now then records.describe(holders, lease) end
  end
  local queue = storage.queue(lock, math.max(most_waiters, 1))
  for i, place in ipairs(queue) do queue[i] = { place.owner, place.mode, math.max(now - place.since, 0) } end
  local oldest_wait = queue[1] and queue[1][3] or 0
  if most_waiters == 0 then queue = {} end
  return "found", { held and 1 or 0, lock.holders, lock.waiters, oldest_wait, holders, queue }
end

-- `lock.name` is the prefix. Unpublished leases may not be in `order` yet, so the result also has all their
-- names with that prefix, even those before `after`.
-- found, later
function queries.names(lock, after, most)
  if call.recovering then return "later" end
  local prefix = lock.name
  local names = storage.names(prefix, after, most)
  for _, field in ipairs(storage.unpublished("-1")) do
    local is_name = string.byte(field) ~= 255
    if is_name and string.sub(field, 1, #prefix) == prefix then names[#names + 1] = field end
  end
  return "found", names
end

return queries
