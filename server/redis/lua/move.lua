-- Moves the locks to another Redis. server/move.ts takes the steps, and names each in `call.tick.move`:
--   read     a tick that may run on frozen locks
--   freeze   from now on, no other call runs here
--   finish   the other Redis has the leases, so delete them here
--   arrive   a tick that brings leases from another Redis. It may use one that they have left before
--   thaw     the move is given up, so the locks go on here
--
-- In the epoch's record, `frozen` and then `moved` say how far the move has come.
local call = require("call")

local move = {}
local step = call.tick and call.tick.move

-- server/redis/partition.ts knows this text.
local function refuse()
  error("the locks have moved to another Redis: change this gateway's --redis-url", 0)
end

-- Call it if the locks are frozen or have moved. Returns the epoch's record, if the call may go on with it.
function move.admit(state)
  if step == "arrive" and state.moved then return nil end
  if step == "thaw" and not state.moved then
    state.frozen = nil
    return state
  end
  if step == "finish" and not state.moved then
    redis.call("UNLINK", LOCKS, DEADLINES, ORDER)
    redis.call("HSET", LOCKS, ANCHOR, cmsgpack.pack({ version = state.version, moved = true }))
    refuse()
  end
  if state.moved or not step or step == "arrive" then refuse() end
  return state
end

-- In a window, the gateways may still have leases to restore.
function move.freeze(state)
  if state.frozen or state.open_for then return end
  state.frozen = true
  require("epoch").touch()
  require("epoch").count_write()
end

return move
