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

local LOCKS, STAMP = KEYS[1], "\255\255stamp "
local now = call.now

local roster = {}
local lock, own_id = storage.lock(records.ROSTER), string.format("%d", call.gateway)
local own = { epoch = call.epoch, at = now, mark = call.tick.mark, merged = call.stage >= call.MERGED }

local function stamp_of(id)
  local stored = redis.call("HGET", LOCKS, STAMP .. id)
  local stamp = stored and cmsgpack.unpack(stored)
  return stamp and stamp.epoch == call.epoch and stamp
end

-- Keeps the caller on the roster. Returns its lease's fencing token, which changes if it was dropped.
function roster.enrol()
  local lease = rules.find(lock, own_id)
  if not lease then
    lease = leases.reserved(own_id, call.tick.host, epoch.next_fence(), limits.roster_ms)
    leases.add_published(lock, lease)
  elseif lease.deadline < now + limits.roster_ms - limits.roster_renewal_ms then
    leases.confirm(lock, lease, now + limits.roster_ms)
  end
  epoch.expect_batches()
  return lease.fence
end

function roster.sign_off()
  local lease = storage.entry(lock, own_id)
  if lease then rules.finish(lock, lease) end
  -- It writes no stamp any more, and its tick must write something.
  epoch.count_write()
end

-- No gateway could tick during a stall, and at the start of an epoch none has had the time.
local function is_present(stamp, state)
  if not stamp then return state.open_for and state.open_for <= limits.present_ms end
  return math.abs(now - math.max(stamp.at, state.resumed_at or 0)) <= limits.present_ms
end

function roster.gateways(state)
  local gateways = {}
  for i, lease in ipairs(storage.holders(lock, 0, "-1")) do
    local stamp = lease.token == own_id and own or stamp_of(lease.token)
    gateways[i] = {
      id = lease.token, host = lease.owner, is_caller = stamp == own,
      present = is_present(stamp, state),
      mark = stamp and stamp.mark or 0, merged = stamp and stamp.merged,
    }
  end
  return gateways
end

-- With `always`, it writes even an unchanged stamp, because WAIT covers only a connection's own writes.
function roster.save_stamp(always)
  local old = not always and stamp_of(own_id)
  local same = old and old.mark == own.mark and old.merged == own.merged
  if not same or math.abs(now - old.at) > limits.present_ms / 3 then
    redis.call("HSET", LOCKS, STAMP .. own_id, cmsgpack.pack(own))
  end
end

return roster
