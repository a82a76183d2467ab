-- The operations on a lease that was granted.
local call = require("call")
local epoch = require("epoch")
local leases = require("leases")
local records = require("records")
local rules = require("rules")
local storage = require("storage")

local now = call.now

local holding = {}

-- With a `fence`, a lease that has another fencing token is only reported, and keeps its deadline.
-- held, lost, later
function holding.renew(lock, token, ttl, fence)
  if not call.may_renew then return "later" end
  local lease = rules.find(lock, token)
  if lease and lease.state == HELD and lease.deadline >= now then
    local wanted = (fence == 0 or fence == lease.fence) and now + (ttl > 0 and ttl or lease.ttl) or 0
    return "held", leases.confirm(lock, lease, math.max(lease.deadline, wanted))
  end
  return call.may_grant and "lost" or "later"
end

local function cool(lock, lease, cooldown, fence)
  if lease.state == COOLDOWN then return "cooling", leases.confirm(lock, lease, lease.deadline) end
  local deadline = lease.state == REVOKED and math.min(lease.deadline, now + cooldown) or now + cooldown
  lease.state = COOLDOWN
  if fence == 0 and not epoch.granted_here(lease.fence) then
    require("tombstones").add_for_cooldown(lock.name, lease)
  end
  return "cooled", leases.confirm(lock, lease, deadline)
end

-- "released" comes with the time held, or with the lease's row if that time is `described_from` ms or more.
-- released, cooled (by this call), cooling (already), absent, unsure, later
function holding.release(lock, token, cooldown, fence, described_from)
  if not call.may_renew then return "later" end
  local entry = rules.find(lock, token)
  if entry and fence > 0 and (entry.state == QUEUED or entry.fence ~= fence) then entry = nil end
  -- In a window, a place or an overdue lease may be an old copy of a lease that is still to be restored.
  local live = entry and entry.state ~= QUEUED and entry.deadline >= now
  if live and (cooldown > 0 or entry.state == COOLDOWN) then return cool(lock, entry, cooldown, fence) end
  -- With no live lease, wait for the window to close. In overtime, only a release with a cooldown still
  -- waits, since a cooldown needs the lease itself.
  if not (live or call.may_grant or call.overtime and cooldown == 0) then return "later" end

  -- A late gateway may still restore the lease, or one that it was swapped for. A tombstone prevents that.
  local tombstoned = not (live and epoch.granted_here(entry.fence))
    and require("tombstones").add_for_release(lock.name, token, fence)
  local removes = entry and entry.state ~= COOLDOWN
  if entry and entry.state == QUEUED then rules.wake(lock, entry) end
  if removes then rules.finish(lock, entry) end
  if not live then return call.overtime and (tombstoned or removes) and "unsure" or "absent" end
  local held = math.max(now - entry.since, 0)
  return "released", entry.fence, held >= described_from and records.row(lock.name, entry) or held
end

-- revoked, released (if `immediate`), absent, later
function holding.revoke(lock, fence, immediate)
  if not call.may_grant then return "later" end
  local lease = storage.holder(lock, fence)
  if not lease or not rules.find(lock, lease.token) then return "absent" end
  if immediate then
    rules.finish(lock, lease)
    return "released", lease.fence, records.row(lock.name, lease)
  end
  if lease.state == HELD then lease.state = REVOKED end
  return "revoked", leases.confirm(lock, lease, lease.deadline)
end

return holding
