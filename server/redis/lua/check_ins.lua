-- Each gateway on the roster has a check-in, which says how it is doing now:
--   epoch        the epoch that it was written in
--   at           the gateway's last tick, roughly
--   mark         up to which number its mirror has every write
--   merged       whether it has merged its mirror in that epoch
--   steps        how many steps its merges have taken
--   advanced_at  for how long the window had been open at the last of those steps
--   parking_id   see parking.lua. Its stored name is "term"
local call = require("call")

local check_ins = {}

-- Returns nothing for a check-in of another epoch.
function check_ins.read(id)
  local stored = redis.call("HGET", LOCKS, CHECK_IN_FIELD .. id)
  local check_in = stored and cmsgpack.unpack(stored)
  if not check_in or check_in.epoch ~= call.epoch then return nil end
  check_in.parking_id = check_in.term
  return check_in
end

function check_ins.save(id, c)
  redis.call("HSET", LOCKS, CHECK_IN_FIELD .. id, cmsgpack.pack({
    epoch = c.epoch, at = c.at, mark = c.mark, merged = c.merged, steps = c.steps,
    advanced_at = c.advanced_at, term = c.parking_id,
  }))
end

return check_ins
