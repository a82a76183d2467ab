-- Changes to leases. Every change to a published lease goes through here, and so into the log.
local call = require("call")
local log = require("log")
local notices = require("notices")
local records = require("records")
local storage = require("storage")

local SHARED, UNLIMITED = 1, 2 ^ 31 - 1

local leases = {}

-- Stores a changed lease. Returns its row if it is published.
function leases.update(lock, lease)
  storage.update(lock, lease)
  if not lease.published then return end
  local row = records.row(lock.name, lease)
  log.put(row)
  return row
end

function leases.publish(lock, lease)
  lease.published = true
  local row = leases.update(lock, lease)
  notices.published(row)
  return row
end

-- Adds a lease that must not wait to be published.
function leases.add_published(lock, lease)
  storage.add(lock, lease)
  return leases.publish(lock, lease)
end

-- Removes a lease or a place.
function leases.remove(lock, entry)
  storage.remove(lock, entry)
  if entry.published then log.ended(entry.fence) end
  -- A gateway's records end with its lease. They are deleted at once, since this call may write them again.
  if lock.name == ROSTER then
    redis.call("HDEL", LOCKS, CHECK_IN_FIELD .. entry.token, BATCH_FIELD .. entry.token)
  end
end

-- Sets a deadline that is about to be reported, and clears the attempt so that no undo can remove the lease.
-- Returns its row.
function leases.confirm(lock, lease, deadline)
  assert(deadline >= lease.deadline or lease.state == COOLDOWN, "only a cooldown shortens a lease")
  lease.deadline, lease.attempt = deadline, 0
  return leases.update(lock, lease) or records.row(lock.name, lease)
end

-- Makes a shared lease for a reserved lock: the roster or the tombstones.
function leases.reserved(token, owner, fence, ttl, extra)
  local request = {
    token = token, owner = owner, mode = SHARED, limit = UNLIMITED, ttl = ttl, gateway = 0, attempt = 0,
  }
  return records.entry(request, HELD, fence, call.now, call.now + ttl, extra)
end

return leases
