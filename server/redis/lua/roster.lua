-- The gateways that may know something that Redis doesn't.
--
-- Each has a lease on a reserved lock, so the roster is mirrored and restored as any lock is. That lease
-- also has the gateway's seat; see tick.lua.
local call = require("call")
local check_ins = require("check_ins")
local epoch = require("epoch")
local leases = require("leases")
local parking = require("parking")
local records = require("records")
local rules = require("rules")
local storage = require("storage")

local now = call.now

local roster = {}
local lock, own_id = storage.lock(ROSTER), call.gateway_id
local own = {
  epoch = call.epoch, at = now, mark = call.tick.mark, merged = call.stage >= MERGED, steps = call.tick.steps,
}
local last_check_in

-- Keeps the caller on the roster. Returns its enrolment, which is its lease's fencing token, and its parking
-- id. The enrolment changes if the caller had dropped off the roster.
function roster.enrol(state)
  local lease = rules.find(lock, own_id)
  if not lease then
    lease = leases.reserved(own_id, call.tick.host, epoch.next_fence(), limits.rosterMs, call.tick.seat)
    leases.add_published(lock, lease)
  elseif lease.deadline < now + limits.rosterMs - limits.rosterRenewalMs then
    leases.confirm(lock, lease, now + limits.rosterMs)
  end
  epoch.expect_batches()
  last_check_in = check_ins.read(own_id)
  local is_stuck = last_check_in and last_check_in.steps == own.steps
  own.advanced_at = is_stuck and last_check_in.advanced_at or state.open_for or 0
  own.parking_id = parking.id_after(last_check_in)
  return lease.fence, own.parking_id
end

function roster.sign_off()
  local lease = storage.entry(lock, own_id)
  if lease then rules.finish(lock, lease) end
  -- The tick must write something for WAIT to confirm, and the caller no longer checks in.
  epoch.count_write()
end

-- Whether a gateway has ticked lately. The time of a stall, and the start of a window, don't count against
-- it.
local function is_present(check_in, state)
  if not check_in then return state.open_for and state.open_for <= limits.presentMs end
  return math.abs(now - math.max(check_in.at, state.resumed_at or 0)) <= limits.presentMs
end

function roster.gateways(state)
  -- If Redis came back empty, the wait for a dead gateway lets the leases end that only it knew of.
  local seat = (state.parent or not state.open_for) and call.tick.seat or 0
  local gateways = {}
  for i, lease in ipairs(storage.holders(lock, 0, "-1")) do
    local check_in = lease.token == own_id and own or check_ins.read(lease.token)
    gateways[i] = {
      id = lease.token, host = lease.owner, is_caller = check_in == own,
      present = is_present(check_in, state),
      mark = check_in and check_in.mark or 0, merged = check_in and check_in.merged,
      ticked_at = check_in and check_in.at or 0, advanced_at = check_in and check_in.advanced_at,
      same_seat = seat > 0 and records.seat(lease) == seat, enrolment = lease.fence,
    }
  end
  return gateways
end

-- With `always`, it writes even an unchanged check-in, because WAIT covers only a connection's own writes.
function roster.save_check_in(always)
  local old = not always and last_check_in
  local same = old and old.mark == own.mark and old.merged == own.merged and old.steps == own.steps
  if not same or math.abs(now - old.at) > limits.presentMs / 3 then
    check_ins.save(own_id, own)
    parking.extend(own.parking_id)
  end
end

return roster
