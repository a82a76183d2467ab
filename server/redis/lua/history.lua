-- Tells whether the caller's mirror and this Redis have the same past. If they don't, a lease that Redis
-- covers and lacks may never have been here, and a higher fencing token proves nothing.
--
-- In the epoch's record:
--   history    "DEPLOYMENT/BRANCH", two random ids; nil until a window has closed, or a caller brings its own
--   joined     the other histories that are part of this one, as a set
--   left_over  the ranges of fencing tokens that Redis covered before a join, until that window closes
--   witnessed  whether a gateway that knew this history has come in this window
--
-- A gateway learns the history when no window is open, and names it in each tick.
local call = require("call")

local history = {}
local own = call.tick and call.tick.history or ""

function history.new_id(salt)
  return string.sub(redis.sha1hex(string.format("%s %d %d", salt, call.gateway, call.clock_us)), 1, 16)
end

local function branch(state, deployment)
  state.history = (deployment or history.new_id("deployment" .. state.id)) .. "/" .. history.new_id(state.id)
end

function history.start(state)
  branch(state, state.history and string.match(state.history, "^%x+"))
  state.joined = nil
end

function history.go_on(state, old)
  state.history, state.joined, state.left_over = old.history, old.joined, old.left_over
end

function history.is_foreign(state)
  return own ~= "" and state.history and own ~= state.history and not (state.joined and state.joined[own])
end

-- Makes one history of this Redis's and the caller's. Call it in a new epoch. Redis forgets what it covered,
-- and the mirrors add what they know. The deployment gets a new id, which makes each mirror drop its seal.
function history.join(state)
  state.joined, state.left_over = state.joined or {}, require("covered").clear()
  state.joined[state.history], state.joined[own] = true, true
  branch(state)
end

-- Call it in a window, for a caller that isn't foreign.
function history.witness(state)
  if own ~= "" then state.history, state.witnessed = state.history or own, true end
end

-- If only new gateways came, this data may be a copy, and the original may still be in use. So it branches.
function history.close_window(state)
  if not state.witnessed then history.start(state) end
  state.witnessed, state.left_over = nil, nil
end

return history
