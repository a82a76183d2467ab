-- Each gateway on the roster has a heartbeat, which says how it is doing now:
--   epoch   the epoch that it was written in
--   at      the gateway's last tick, roughly
--   mark    up to which number its mirror has every write
--   merged  whether it has merged its mirror in that epoch
--   steps   how many steps its merges have taken
--   advanced_at  for how long the window had been open at the last of those steps
--   term    see parking.lua
local call = require("call")

local heartbeats = {}

-- Returns nothing for a heartbeat of another epoch.
function heartbeats.read(id)
  local stored = redis.call("HGET", LOCKS, HEARTBEAT_FIELD .. id)
  local heartbeat = stored and cmsgpack.unpack(stored)
  return heartbeat and heartbeat.epoch == call.epoch and heartbeat or nil
end

function heartbeats.save(id, heartbeat)
  redis.call("HSET", LOCKS, HEARTBEAT_FIELD .. id, cmsgpack.pack(heartbeat))
end

return heartbeats
