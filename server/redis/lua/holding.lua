-- The operations on a lease that was granted.
local call = require("call")
local epoch = require("epoch")
local leases = require("leases")
local notices = require("notices")
local records = require("records")
local rules = require("rules")
local storage = require("storage")

local QUEUED, HELD, REVOKED, COOLDOWN = records.QUEUED, records.HELD, records.REVOKED, records.COOLDOWN
local now = call.now

local holding = {}

-- held, lost, later
function holding.renew(lock, token, ttl)
  if not call.may_renew then return "later" end
  local lease = rules.find(lock, token)
  if lease and lease.state == HELD and lease.deadline >= now then
    return "held", leases.confirm(lock, lease, math.max(lease.deadline, now + (ttl > 0 and ttl or lease.ttl)))
  end
  return call.may_grant and "lost" or "later"
end

local function cool(lock, lease, cooldown)
  if lease.state == COOLDOWN then return "cooling", leases.confirm(lock, lease, lease.deadline) end
  local deadline = lease.state == REVOKED and math.min(lease.deadline, now + cooldown) or now + cooldown
  lease.state = COOLDOWN
  return "cooled", leases.confirm(lock, lease, deadline)
end

-- released, cooled (by this call), cooling (already), absent, later
function holding.release(lock, token, cooldown, fence)
  if not call.may_renew then return "later" end
  local entry = rules.find(lock, token)
  if entry and entry.state == QUEUED and fence == 0 then
    notices.wake(entry)
    rules.finish(lock, entry)
    return "absent"
  end
  if not entry or entry.state == QUEUED or entry.deadline < now or (fence > 0 and entry.fence ~= fence) then
    -- Only the lease itself can take a cooldown, so that waits for as long as it may yet be restored.
    if not (call.may_grant or call.may_miss and cooldown == 0) then return "later" end
    -- A late gateway may still bring it.
    require("tombstones").add_for_release(lock.name, token, fence)
    return "absent"
  end
  if cooldown > 0 or entry.state == COOLDOWN then return cool(lock, entry, cooldown) end
  -- It may have been swapped for a lease that Redis lost.
  if not epoch.granted_here(entry.fence) then
    require("tombstones").add_for_release(lock.name, token, fence)
  end
  rules.finish(lock, entry)
  return "released", entry.fence, math.max(now - entry.since, 0)
end

-- revoked, absent, later
function holding.revoke(lock, fence, immediate)
  if not call.may_grant then return "later" end
  local lease = storage.holder(lock, fence)
  if not lease or not rules.find(lock, lease.token) then return "absent" end
  if immediate then
    rules.finish(lock, lease)
    return "released", lease.fence, math.max(now - lease.since, 0)
  end
  if lease.state == HELD then lease.state = REVOKED end
  return "revoked", leases.confirm(lock, lease, lease.deadline)
end

return holding
