-- The operations that only look.
local call = require("call")
local records = require("records")
local rules = require("rules")
local storage = require("storage")

local now = call.now

local queries = {}

-- found, later
function queries.inspect(lock, token, most)
  if call.recovering then return "later" end
  local own = rules.find(lock, token)
  local held = own and (own.state == records.HELD or own.state == records.REVOKED)
  local holders = {}
  for _, lease in ipairs(storage.holders(lock, 0, most)) do
    if lease.deadline >= now then holders[#holders + 1] = records.row(lock.name, lease) end
  end
  local head = storage.head(lock)
  local oldest_wait = head and math.max(now - head.since, 0) or 0
  return "found", { held and 1 or 0, lock.holders, lock.waiters, oldest_wait, holders }
end

-- The prefix stands where other operations have a lock's name. The result also has every name with
-- that prefix whose lease is too young to be listed, wherever it sorts.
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
