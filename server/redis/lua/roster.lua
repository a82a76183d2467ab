-- The gateways that may know something that Redis doesn't.
--
-- Each has a lease on a reserved lock, so the roster is mirrored and restored as any lock is. Each also
-- has a stamp, which says how it is doing now, and counts only in the epoch that it was written in:
--   at      its last tick, roughly
--   mark    up to which number its mirror has every write
--   merged  whether it has merged its mirror in this epoch
local call = require("call")
local epoch = require("epoch")
local leases = require("leases")
local limits = require("limits")
local records = require("records")
local rules = require("rules")
local storage = require("storage")
local writes = require("writes")

local LOCKS, STAMPS = KEYS[1], "\255\255stamps"
local now = call.now

local roster = {}
local lock, own_id = storage.lock(records.ROSTER), string.format("%d", call.gateway)
local stored = redis.call("HGET", LOCKS, STAMPS)
local stamps = stored and cmsgpack.unpack(stored) or {}
local old = stamps[own_id]
local own = { epoch = call.epoch, at = now, mark = call.tick.mark, merged = call.stage >= call.MERGED }
stamps[own_id] = own

-- Keeps the caller on the roster. Returns its lease's fencing token, which changes if it was dropped.
function roster.enrol()
  local lease = rules.find(lock, own_id)
  if not lease then
    lease = leases.reserved(own_id, call.tick.host, epoch.next_fence(), limits.roster_ms)
    leases.add_published(lock, lease)
  elseif lease.deadline < now + limits.roster_ms - limits.roster_renewal_ms then
    leases.confirm(lock, lease, now + limits.roster_ms)
  end
  return lease.fence
end

function roster.sign_off()
  local lease = storage.entry(lock, own_id)
  if lease then rules.finish(lock, lease) end
end

function roster.gateways()
  local gateways = {}
  for i, lease in ipairs(storage.holders(lock, 0, "-1")) do
    local stamp = stamps[lease.token]
    if not stamp or stamp.epoch ~= call.epoch then stamp = { at = 0, mark = 0 } end
    gateways[i] = {
      id = lease.token, host = lease.owner, present = math.abs(now - stamp.at) <= limits.present_ms,
      mark = stamp.mark, merged = stamp.merged, is_caller = stamp == own,
    }
  end
  return gateways
end

-- Forgets the stamps and batch numbers of gateways that have gone.
function roster.prune()
  for id, stamp in pairs(stamps) do
    if math.abs(now - stamp.at) > limits.roster_ms - limits.roster_renewal_ms then
      stamps[id], old = nil, nil
      writes.delete(epoch.batch_field(tonumber(id)))
    end
  end
end

-- With `always`, it writes even an unchanged stamp, because WAIT covers only a connection's own writes.
function roster.save_stamp(always)
  local same = old and old.epoch == own.epoch and old.mark == own.mark and old.merged == own.merged
  if always or not same or math.abs(now - old.at) > limits.present_ms / 3 then
    redis.call("HSET", LOCKS, STAMPS, cmsgpack.pack(stamps))
  end
end

return roster
