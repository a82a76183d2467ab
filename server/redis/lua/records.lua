-- Locks and entries as tables, for the general path. layout.lua describes their values.
local call = require("call")
local layout = require("layout")

local records = {}

function records.is_reserved(name)
  return string.sub(name, 1, #RESERVED) == RESERVED
end

-- What an entry's `extra` is, by the kind of entry.
local function extra_of(entry)
  return entry.extra
end
-- A caller's lease: the fencing token of the lease that it was swapped for, or 0.
records.swapped_from = extra_of
-- A place: the first number of the epoch in which it was last kept alive. See `rules.keep`.
records.kept_in = extra_of
-- A tombstone: the fencing token of the lease that it ends, or 0.
records.target = extra_of
-- A lease on the roster: its gateway's seat.
records.seat = extra_of

-- Makes an unpublished entry. The request's attempt may undo it, unless that attempt is 0.
function records.entry(request, state, fence, since, deadline, extra)
  return {
    published = false, state = state, mode = request.mode, limit = request.limit, fence = fence,
    deadline = deadline, parking_id = false, since = since, ttl = request.ttl, gateway = request.gateway,
    attempt = request.attempt, extra = extra or 0, token = request.token, owner = request.owner,
  }
end

function records.pack_entry(e)
  return struct.pack(ENTRY, e.published and PUBLISHED or UNPUBLISHED, e.state, e.mode, e.limit, e.fence,
    e.parking_id or e.deadline, e.since, e.ttl, e.gateway, e.attempt, e.extra, #e.token, e.token, #e.owner,
    e.owner)
end

function records.unpack_entry(bytes, at)
  local flag, state, mode, limit, fence, expiry, since, ttl, gateway, attempt, extra, token, owner =
    layout.unpack_entry(bytes, at)
  -- A parking id is from the counter. No place's deadline is that far off, even if the clock went back.
  local parking_id = state == QUEUED and expiry > 2 * call.now and expiry
  return {
    published = flag == PUBLISHED, state = state, mode = mode, limit = limit, fence = fence,
    deadline = parking_id and math.huge or expiry, parking_id = parking_id, since = since, ttl = ttl,
    gateway = gateway, attempt = attempt, extra = extra, token = token, owner = owner,
  }
end

-- In the `deadlines` index, unpublished leases come first, by fencing token, with scores below zero. Parked
-- places come last.
function records.score(e)
  return e.parking_id or (e.published or e.state == QUEUED) and e.deadline or e.fence - BELOW_ZERO
end

function records.pack_lock(lock)
  if lock.sole then
    return struct.pack(COUNTS, WITH_SOLE, 1, lock.waiters) .. records.pack_entry(lock.sole)
  end
  return layout.pack_shared(lock)
end

-- `bytes` is false for a free name. `stored`, `listed` and `score` tell the commit what Redis has now.
function records.unpack_lock(name, bytes)
  local lock = {
    name = name, holders = 0, waiters = 0, sole = false, by_limit = false,
    stored = false, listed = false, score = false, changed = false,
  }
  if not bytes then return lock end
  local form
  form, lock.holders, lock.waiters = struct.unpack(COUNTS, bytes)
  lock.stored, lock.listed = true, form ~= UNLISTED
  if form ~= WITH_LIMITS then
    lock.sole = records.unpack_entry(bytes, AFTER_COUNTS)
    lock.score = records.score(lock.sole)
  elseif lock.holders > 0 then
    lock.by_limit = cmsgpack.unpack(string.sub(bytes, AFTER_COUNTS))
  end
  return lock
end

-- Adds to a flat list what a caller may know of a holder. A row would take several times as long to format.
function records.describe(list, e)
  local n = #list
  list[n + 1], list[n + 2], list[n + 3], list[n + 4], list[n + 5], list[n + 6], list[n + 7] =
    e.fence, e.deadline, e.since, e.state, e.mode, e.limit, e.owner
  return list
end

function records.row(name, e)
  return layout.row(name, e.token, e.owner, e.fence, e.deadline, e.since, e.state, e.mode, e.limit, e.ttl,
    e.extra, e.gateway, e.attempt)
end

return records
