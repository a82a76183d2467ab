-- The operations of an Acquire, from its first try to its undo.
-- Here and in the other files, the last line above an operation lists the statuses that it returns.
local call = require("call")
local epoch = require("epoch")
local leases = require("leases")
local records = require("records")
local rules = require("rules")
local storage = require("storage")

local now, gateway = call.now, call.gateway

local acquiring = {}

local function request_of(token, attempt, mode, limit, ttl, owner)
  return {
    token = token, gateway = gateway, attempt = attempt, mode = mode, limit = limit, ttl = ttl, owner = owner,
  }
end

local function belongs_to(entry, attempt)
  return entry.attempt == attempt and entry.gateway == gateway
end

local function busy(lock)
  local holder = storage.holders(lock, 0, 1)[1]
  return "busy", lock.waiters, holder and records.describe({}, holder)
end

local function enqueue(lock, request, ticket, since)
  local place = records.entry(request, QUEUED, ticket, since, now)
  rules.keep(place)
  storage.add(lock, place)
  return place
end

-- Grants the place if its turn has come; otherwise keeps it alive, or gives it up.
local function take_turn(lock, place, stays, may_park)
  if call.may_grant and rules.admits(lock, place.limit) and storage.head(lock) == place then
    rules.promote(lock, place)
    rules.advance(lock)
    return "granted", place.fence
  end
  if stays then
    rules.keep(place)
    -- Don't park while grants are stopped: the place's turn may come with no hint.
    local parked = may_park and call.may_grant and require("parking").park(place)
    storage.update(lock, place)
    return parked and "parked" or "queued", place.fence, math.max(now - place.since, 0)
  end
  rules.finish(lock, place)
  return busy(lock)
end

-- Replaces a lease with one that has a new fencing token, if the other holders admit it. Returns the new
-- lease. Otherwise it returns nil, and the result of `busy` for those holders.
local function replace(lock, old, request, deadline, swapped_from)
  storage.remove(lock, old)
  local refusal = not rules.admits(lock, request.limit) and { busy(lock) }
  storage.add(lock, old)
  if refusal then return nil, refusal end
  rules.end_early(lock, old)
  local lease = records.entry(request, HELD, epoch.next_fence(), old.since, deadline, swapped_from)
  -- Publish it at once, or a mirror would drop the old lease before it got the new one.
  leases.add_published(lock, lease)
  return lease
end

-- If a lease of an earlier epoch still has its attempt, it may have been undone in a write that was lost.
-- Others may have held the lock since. So it must be admitted again, with a new fencing token.
local function settle_doubt(lock, lease)
  if lease.attempt == 0 or epoch.granted_here(lease.fence) then return lease end
  return (replace(lock, lease, lease, lease.deadline, 0))
end

-- The attempt finds its own grant, whose reply it didn't get or couldn't use.
local function regrant(lock, lease)
  lease = settle_doubt(lock, lease)
  if not lease then return "crowded" end
  lease.deadline = math.max(lease.deadline, now + lease.ttl)
  leases.update(lock, lease)
  return "granted", lease.fence
end

local function held_again(lock, lease, mode, limit, ttl)
  if lease.state ~= HELD then return "ending" end
  if lease.mode % LONG_LIVED ~= mode % LONG_LIVED or lease.limit ~= limit then return "mismatch" end
  lease = settle_doubt(lock, lease)
  if not lease then return "crowded" end
  return "held", leases.confirm(lock, lease, math.max(lease.deadline, now + ttl))
end

-- An attempt's first try. It takes over any place that its lease token already has.
-- granted, held, queued, busy, full, ending, mismatch, crowded, later
function acquiring.acquire(lock, token, attempt, mode, limit, ttl, owner, stays, max_waiters)
  if not call.may_grant then return "later" end
  local entry = rules.find(lock, token)
  if entry and entry.state == QUEUED then
    if not belongs_to(entry, attempt) then rules.wake(lock, entry) end
    entry.gateway, entry.attempt, entry.mode, entry.limit, entry.ttl, entry.owner =
      gateway, attempt, mode, limit, ttl, owner
    return take_turn(lock, entry, stays)
  elseif entry then
    if belongs_to(entry, attempt) then return regrant(lock, entry) end
    return held_again(lock, entry, mode, limit, ttl)
  end

  local free = lock.waiters == 0 and rules.admits(lock, limit)
  if not free and (not stays or (max_waiters > 0 and lock.waiters >= max_waiters)) then return busy(lock) end
  if require("node").full then return "full" end
  local request, fence = request_of(token, attempt, mode, limit, ttl, owner), epoch.next_fence()
  if not free then
    enqueue(lock, request, fence, now)
    return "queued", fence
  end
  storage.add(lock, records.entry(request, HELD, fence, now, now + ttl))
  return "granted", fence
end

-- A later try of an attempt that has a place. With a `ticket`, a missing place is put back where it was. That
-- is how waiters are restored after a loss.
-- granted, queued, parked, busy, gone, displaced, crowded, later
function acquiring.claim(lock, token, attempt, mode, limit, ttl, owner, stays, ticket, waited)
  local entry = rules.find(lock, token)
  local is_lease = entry and entry.state ~= QUEUED
  if not call.may_grant and (is_lease or not stays) then return "later" end
  if not entry then
    if ticket == 0 then return "gone" end
    entry = enqueue(lock, request_of(token, attempt, mode, limit, ttl, owner), ticket, now - waited)
  end
  if not belongs_to(entry, attempt) then return "displaced" end
  if is_lease then return regrant(lock, entry) end
  return take_turn(lock, entry, stays, true)
end

-- Detaches the attempt from its place, so that a retry can take the place over. If the attempt has just been
-- granted, it returns that grant.
-- done, granted, crowded
function acquiring.leave(lock, token, attempt)
  local entry = rules.find(lock, token)
  if not entry or not belongs_to(entry, attempt) then return "done" end
  if entry.state == QUEUED then
    entry.attempt = 0
    rules.keep(entry)
    storage.update(lock, entry)
  elseif call.may_grant then
    return regrant(lock, entry)
  end
  return "done"
end

-- Removes the place or the unreported lease of an attempt. It doesn't run in a window, since a gateway may
-- still restore a retry or renewal that reported the lease.
-- undone, absent, later
function acquiring.undo(lock, token, attempt)
  if not call.may_grant then return "later" end
  local entry = rules.find(lock, token)
  if not entry or not belongs_to(entry, attempt) then return "absent" end
  rules.finish(lock, entry)
  return "undone"
end

-- Replaces a lease with one of another kind.
-- held, busy, lost, ending, mismatch, crowded, later
function acquiring.swap(lock, token, replaces, mode, limit, ttl, owner)
  if not call.may_grant then return "later" end
  local old = rules.find(lock, token)
  if not old or old.state ~= HELD then return "lost" end
  if records.swapped_from(old) == replaces then return held_again(lock, old, mode, limit, ttl) end
  if old.fence ~= replaces then return "lost" end

  -- A long-lived lease stays so. The caller may have got it from another process, and not know its kind.
  if old.mode >= LONG_LIVED then mode = mode % LONG_LIVED + LONG_LIVED end
  local request = request_of(token, 0, mode, limit, ttl, owner)
  local lease, refusal = replace(lock, old, request, now + ttl, replaces)
  if not lease then return unpack(refusal) end
  rules.advance(lock)
  return "held", records.row(lock.name, lease)
end

return acquiring
