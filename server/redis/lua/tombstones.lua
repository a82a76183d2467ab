-- A tombstone records the end of a lease that Redis doesn't cover, so that a late gateway can't restore
-- that lease. Each is a lease on a reserved lock, and is mirrored and restored as any other.
-- Its `owner` is the name of the ended lease's lock, and its target is a fencing token or 0.
--
--   Made by                          Ends
--   the end of a known lease         the lease with that fencing token
--   a Release                        the lease token's leases that are older than the tombstone
--   a Release with a fencing token   the lease that has both tokens
--   a Release with a cooldown        the lease token's leases between the cooled one and the tombstone
local call = require("call")
local covered = require("covered")
local epoch = require("epoch")
local leases = require("leases")
local records = require("records")
local storage = require("storage")

local tombstones = {}
local tombstone_lock = storage.lock(TOMBSTONES)

local function key_of_fence(fence)
  return string.format("%d", fence)
end

local COOLED = -1

-- `fence` is a fencing token, 0 or COOLED.
local function key_of_release(name, token, fence)
  return table.concat({ token, name, key_of_fence(fence) }, RESERVED)
end

-- Returns whether it is the first with this key.
local function add(key, name, fence)
  local same = storage.entry(tombstone_lock, key)
  if same and fence > 0 and records.target(same) == fence then return end
  local most = call.recovering and limits.maxTombstonesInWindow or limits.maxTombstones
  local old = same or tombstone_lock.holders >= most and storage.holders(tombstone_lock, 0, 1)[1]
  if old then leases.remove(tombstone_lock, old) end
  local ttl = limits.sealMs + limits.recoveryWindowMs
  leases.add_published(tombstone_lock, leases.reserved(key, name, epoch.next_fence(), ttl, fence))
  return not same
end

function tombstones.add_for_fence(name, fence)
  if not covered.has(fence) then add(key_of_fence(fence), name, fence) end
end

function tombstones.add_for_release(name, token, fence)
  local needless = fence > 0 and covered.has(fence) or covered.has_all_earlier_epochs()
  return not needless and add(key_of_release(name, token, fence), name, fence)
end

function tombstones.add_for_cooldown(name, lease)
  if covered.has_all_earlier_epochs() then return end
  add(key_of_release(name, lease.token, COOLED), name, lease.fence)
end

-- Whether this lease's release put its cooldown on an earlier lease, such as the one before a swap.
function tombstones.missed_cooldown(name, lease)
  if tombstone_lock.holders == 0 then return false end
  local release = storage.entry(tombstone_lock, key_of_release(name, lease.token, COOLED))
  return release and records.target(release) < lease.fence and lease.fence < release.fence
end

-- Whether a tombstone says that this lease has ended. A second release doesn't end a cooldown.
function tombstones.has(name, lease)
  if tombstone_lock.holders == 0 then return false end
  if storage.entry(tombstone_lock, key_of_fence(lease.fence)) then return true end
  if lease.state == COOLDOWN then return false end
  local release = storage.entry(tombstone_lock, key_of_release(name, lease.token, 0))
  return release and release.fence > lease.fence or tombstones.missed_cooldown(name, lease)
    or storage.entry(tombstone_lock, key_of_release(name, lease.token, lease.fence)) ~= nil
end

-- The lock and the lease that a restored tombstone ends, if that lease is here.
function tombstones.ended_by(tombstone)
  local lock = storage.lock(tombstone.owner)
  local token = string.match(tombstone.token, "^(.-)" .. RESERVED)
  local lease = token and storage.entry(lock, token) or storage.holder(lock, records.target(tombstone))
  if lease and lease.state ~= QUEUED and tombstones.has(lock.name, lease) then return lock, lease end
end

return tombstones
