-- Parked places, which cost nothing while they wait.
--
-- A new place has a deadline. When its gateway next claims it, the place is parked: it then has the gateway's
-- parking id, and no deadline of its own. Each parking id has one member in the `deadlines` index, and the
-- gateway's ticks extend that member's deadline. When the member is overdue, all the places with that id end.
-- A gateway gets a new id in each epoch, and after it has missed that deadline. It then claims its places
-- again.
local call = require("call")
local check_ins = require("check_ins")
local epoch = require("epoch")
local log = require("log")
local storage = require("storage")
local writes = require("writes")
local zrange = require("zrange")

local MEMBER_PREFIX = "\255\255term "
local now = call.now

local parking = {}
local own_check_in

-- Returns whether it has parked the caller's place.
function parking.park(place)
  own_check_in = own_check_in or check_ins.read(call.gateway_id)
  if not own_check_in or math.abs(now - own_check_in.at) > limits.presentMs then return false end
  place.parking_id, place.deadline = own_check_in.parking_id, math.huge
  return true
end

-- Gives a parked place a deadline again, and tells its gateway through the log. A hint isn't enough: if it
-- were lost, nobody would claim the place.
function parking.unpark(lock, place)
  local check_in = check_ins.read(string.format("%d", place.gateway))
  local is_current = check_in and check_in.parking_id == place.parking_id
  place.parking_id, place.deadline = false, is_current and check_in.at + limits.placeMs or now - 1
  storage.update(lock, place)
  log.put(string.format('"%d %d"', place.gateway, place.attempt))
end

-- The parking id of a gateway that ticks now, given its last check-in.
function parking.id_after(check_in)
  local is_in_time = check_in and math.abs(now - check_in.at) <= limits.placeMs
  return is_in_time and check_in.parking_id or epoch.next_fence()
end

function parking.extend(id)
  local member = string.format("%s%d", MEMBER_PREFIX, id)
  redis.call("ZADD", DEADLINES, string.format("%d", now + limits.placeMs), member)
end

-- Returns the fields of some places of an overdue member. With the last of them, it removes that member.
function parking.lapsed_places(member)
  local id = string.sub(member, #MEMBER_PREFIX + 1)
  local fields = zrange.deadlines(id, id, limits.sweepStep)
  if #fields < limits.sweepStep then writes.clear_score(member) end
  return fields
end

return parking
