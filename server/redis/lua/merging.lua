-- The operations by which a gateway merges its mirror into Redis.
local covered = require("covered")
local epoch = require("epoch")
local leases = require("leases")
local rules = require("rules")
local storage = require("storage")
local tombstones = require("tombstones")

local merging = {}
local evictions_left = limits.sweepStep

-- Joins two copies of one lease. The later state wins, and so does the later deadline. But a cooldown keeps
-- its own deadline, even a shorter one, since its holder has finished. mirror.ts does the same.
local function merge(lock, stored, copy)
  local state, deadline = math.max(stored.state, copy.state), math.max(stored.deadline, copy.deadline)
  if (stored.state == COOLDOWN) ~= (copy.state == COOLDOWN) then
    deadline = stored.state == COOLDOWN and stored.deadline or copy.deadline
  end
  local attempt = math.min(stored.attempt, copy.attempt)
  if state ~= stored.state or deadline ~= stored.deadline or attempt ~= stored.attempt then
    stored.state, stored.deadline, stored.attempt = state, deadline, attempt
    leases.update(lock, stored)
  end
end

-- A fencing token from another history proves nothing. Such a lease stays only if it outlasts the copy.
local function is_left_over(stored, copy)
  return stored.deadline < copy.deadline and covered.is_in(epoch.left_over(), stored.fence)
end

-- Makes room for a lease, unless a higher fencing token proves that it had ended.
local function make_room(lock, copy, same_token)
  if same_token and same_token.state ~= QUEUED and same_token.fence > copy.fence then return "ended" end
  if lock.sole or copy.limit == 1 then
    local newer = storage.holders(lock, copy.fence, 1)[1]
    if newer and not is_left_over(newer, copy) then return "dropped" end
    while lock.holders > 0 do
      if evictions_left == 0 then return "later" end
      evictions_left = evictions_left - 1
      leases.remove(lock, storage.holders(lock, 0, 1)[1])
    end
  end
  same_token = storage.entry(lock, copy.token)
  if same_token and same_token.state == QUEUED then rules.wake(lock, same_token) end
  if same_token then leases.remove(lock, same_token) end
  return "kept"
end

-- Restores a lease from the values of its row. It may exceed a semaphore's limit: if there are too many
-- holders, nobody can tell which one has ended.
-- kept, ended, dropped (for a later holder), later
function merging.replay(lock, ...)
  local copy = {}
  copy.fence, copy.deadline, copy.since, copy.state, copy.mode, copy.limit, copy.ttl, copy.extra,
    copy.gateway, copy.attempt, copy.token, copy.owner = ...
  local stored = storage.entry(lock, copy.token)
  if stored and stored.state ~= QUEUED and stored.fence == copy.fence then
    merge(lock, stored, copy)
    return "kept"
  end
  if stored and stored.state == COOLDOWN and tombstones.missed_cooldown(lock.name, copy) then
    copy.state, copy.deadline = COOLDOWN, stored.deadline
  end
  if covered.has(copy.fence) or tombstones.has(lock.name, copy) then return "ended" end
  local result = make_room(lock, copy, stored)
  if result ~= "kept" then return result end
  leases.add_published(lock, copy)
  if lock.name == TOMBSTONES then
    local target_lock, target = tombstones.ended_by(copy)
    if target then rules.finish(target_lock, target) end
  end
  rules.advance(lock)
  return "kept"
end

-- Removes a lease that the gateway knows to have ended.
-- done
function merging.erase(lock, fence)
  local lease = storage.holder(lock, fence)
  if lease then rules.finish(lock, lease) else tombstones.add_for_fence(lock.name, fence) end
  return "done"
end

return merging
