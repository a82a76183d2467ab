-- The rules of a lock: who is admitted, whose turn it is, and when an entry ends.
local call = require("call")
local epoch = require("epoch")
local leases = require("leases")
local notices = require("notices")
local records = require("records")
local storage = require("storage")

local now = call.now

local rules = {}
-- A tick grants nothing, since its reply may arrive out of order with the replies to batches.
local direct_grants_left = call.may_grant and not call.tick and limits.directGrants or 0

rules.admits = require("admission").admits

-- Keeps a place alive, and records the current epoch in it. `advance` grants only a place that was kept in
-- this epoch. An older one may belong to an attempt that has ended, and would never undo its grant.
function rules.keep(place)
  place.deadline, place.parking_id, place.extra = now + limits.placeMs, false, epoch.first()
end

-- Asks the attempt that owns a place to look at it again.
function rules.wake(lock, place)
  notices.wake(place)
  if place.parking_id then require("parking").unpark(lock, place) end
end

-- Turns a place into a lease.
function rules.promote(lock, entry)
  assert(call.may_grant and not call.recovering, "nothing is granted in a window")
  assert(entry.state == QUEUED and rules.admits(lock, entry.limit), "only an admissible place is granted")
  storage.remove(lock, entry)
  entry.state, entry.fence, entry.since, entry.deadline = HELD, epoch.next_fence(), now, now + entry.ttl
  entry.parking_id, entry.extra = false, 0
  storage.add(lock, entry)
end

-- Grants as many waiters as the lock admits, but only the caller's own. Another gateway may be dead, so it
-- gets a hint instead. The queue keeps the lock for that waiter until it claims, or its place ends.
function rules.advance(lock)
  while lock.waiters > 0 and not lock.sole do
    local head = storage.head(lock)
    -- The sweep removes an overdue head, and then calls this function again.
    if head.deadline < now or not rules.admits(lock, head.limit) then return end
    local own = head.gateway == call.gateway and head.attempt ~= 0 and records.kept_in(head) == epoch.first()
    if not own or direct_grants_left == 0 then return rules.wake(lock, head) end
    direct_grants_left = direct_grants_left - 1
    rules.promote(lock, head)
    notices.granted(head)
  end
end

-- Ends a lease before its deadline, in such a way that no other copy brings it back.
function rules.end_early(lock, lease)
  leases.remove(lock, lease)
  notices.ended(lock, lease)
  if not epoch.granted_here(lease.fence) then require("tombstones").add_for_fence(lock.name, lease.fence) end
end

-- Ends a lease or a place, and serves the queue.
function rules.finish(lock, entry)
  if entry.state == QUEUED then storage.remove(lock, entry) else rules.end_early(lock, entry) end
  rules.advance(lock)
end

local function expire(lock, entry)
  assert(not call.recovering, "nothing expires in a window")
  assert(entry.deadline < now or entry.state == QUEUED, "a lease expires only after its deadline")
  -- A mirror may still have this lease as held, with a later deadline. So a cooldown ends as a release does.
  if entry.state == COOLDOWN then return rules.end_early(lock, entry) end
  leases.remove(lock, entry)
  if entry.state ~= QUEUED and not records.is_reserved(lock.name) then
    notices.expired(records.row(lock.name, entry))
  end
end

-- Returns the lease or place of a lease token. The sweep may be behind, so this first expires that entry and
-- the sole holder if they are overdue. In a window nothing expires, since a replay may bring a later
-- deadline.
function rules.find(lock, token)
  if call.recovering then return storage.entry(lock, token) end
  if lock.sole and lock.sole.deadline < now then
    expire(lock, lock.sole)
    rules.advance(lock)
  end
  local entry = storage.entry(lock, token)
  if entry and entry.deadline < now then
    expire(lock, entry)
    rules.advance(lock)
    return nil
  end
  return entry
end

-- `due` has overdue members of the `deadlines` index. This ends their entries, and some of the places of one
-- overdue parking id. Returns whether more may be due.
function rules.sweep(due)
  local locks, seen, lapsed = {}, {}, nil
  local function expire_field(field)
    local lock, entry = storage.at_field(field)
    expire(lock, entry)
    if not seen[lock] then locks[#locks + 1], seen[lock] = lock, true end
  end
  for i = 1, #due do
    if storage.is_entry(due[i]) then expire_field(due[i]) else lapsed = lapsed or due[i] end
  end
  if lapsed then
    for _, field in ipairs(require("parking").lapsed_places(lapsed)) do expire_field(field) end
  end
  for i = 1, #locks do rules.advance(locks[i]) end
  return lapsed ~= nil or #due == limits.sweepStep
end

return rules
