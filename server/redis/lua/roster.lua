-- The gateways that may know something that Redis doesn't.
--
-- Each has a lease on a reserved lock, so the roster is mirrored and restored as any lock is. That lease's
-- `replaced` is the gateway's seat; see tick.lua.
local call = require("call")
local epoch = require("epoch")
local leases = require("leases")
local parking = require("parking")
local rules = require("rules")
local heartbeats = require("heartbeats")
local storage = require("storage")

local now = call.now

local roster = {}
local lock, own_id = storage.lock(ROSTER), call.gateway_id
local own = {
  epoch = call.epoch, at = now, mark = call.tick.mark, merged = call.stage >= MERGED, steps = call.tick.steps,
}
local last_heartbeat

-- Keeps the caller on the roster. Returns its lease's fencing token, and its term. The fencing token changes
-- if the caller had dropped off the roster.
function roster.enrol(state)
  local lease = rules.find(lock, own_id)
  if not lease then
    lease = leases.reserved(own_id, call.tick.host, epoch.next_fence(), limits.rosterMs)
    lease.replaced = call.tick.seat
    leases.add_published(lock, lease)
  elseif lease.deadline < now + limits.rosterMs - limits.rosterRenewalMs then
    leases.confirm(lock, lease, now + limits.rosterMs)
  end
  epoch.expect_batches()
  last_heartbeat = heartbeats.read(own_id)
  local is_stuck = last_heartbeat and last_heartbeat.steps == own.steps
  own.advanced_at = is_stuck and last_heartbeat.advanced_at or state.open_for or 0
  own.term = parking.term_after(last_heartbeat)
  return lease.fence, own.term
end

function roster.sign_off()
  local lease = storage.entry(lock, own_id)
  if lease then rules.finish(lock, lease) end
  -- The tick must write something for WAIT to confirm, and the caller no longer writes a heartbeat.
  epoch.count_write()
end

-- Whether a gateway has ticked lately. The time of a stall, and the start of a window, don't count against
-- it.
local function is_present(heartbeat, state)
  if not heartbeat then return state.open_for and state.open_for <= limits.presentMs end
  return math.abs(now - math.max(heartbeat.at, state.resumed_at or 0)) <= limits.presentMs
end

function roster.gateways(state)
  -- If Redis came back empty, the wait for a dead gateway lets the leases end that only it knew of.
  local seat = (state.parent or not state.open_for) and call.tick.seat or 0
  local gateways = {}
  for i, lease in ipairs(storage.holders(lock, 0, "-1")) do
    local heartbeat = lease.token == own_id and own or heartbeats.read(lease.token)
    gateways[i] = {
      id = lease.token, host = lease.owner, is_caller = heartbeat == own,
      present = is_present(heartbeat, state),
      mark = heartbeat and heartbeat.mark or 0, merged = heartbeat and heartbeat.merged,
      ticked_at = heartbeat and heartbeat.at or 0, advanced_at = heartbeat and heartbeat.advanced_at,
      same_seat = seat > 0 and lease.replaced == seat, entry = lease.fence,
    }
  end
  return gateways
end

-- With `always`, it writes even an unchanged heartbeat, because WAIT covers only a connection's own writes.
function roster.save_heartbeat(always)
  local old = not always and last_heartbeat
  local same = old and old.mark == own.mark and old.merged == own.merged and old.steps == own.steps
  if not same or math.abs(now - old.at) > limits.presentMs / 3 then
    heartbeats.save(own_id, own)
    parking.keep_term(own.term)
  end
end

return roster
