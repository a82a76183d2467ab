-- The time, which goes on evenly even if Redis's clock steps. Deadlines and replies are in this time.
--
-- In the epoch's record:
--   offset     what to add to Redis's clock
--   called_at  the time of a recent call
--
-- Gateways call many times a second, so a step shows as a gap since the last call. Time never goes back, so
-- a gap below zero is a step. A gap above zero may be a stall, and only a gateway's own clock can tell.
local call = require("call")

local clock = {}

-- Whether a caller that has never seen this clock must give the older gateways time to object. It needn't if
-- there are none, or if this is another Redis process. A window then opens, and they restore the deadlines.
local function may_object(state, replid)
  local is_same_process = call.anonymous or state.replid == replid
  return is_same_process and require("storage").lock(ROSTER).holders > 0
end

-- Sets `call.now`. Returns false if the caller can't account for a gap. Nothing may run then, so the gap
-- stays for the next call. The reply lets the caller compare the clocks, and its next tick gives the verdict.
function clock.set(state, replid)
  local now, is_known = call.clock + state.offset, true
  local gap = now - state.called_at
  if gap < -limits.windowGapMs then
    now = state.called_at
  elseif gap > limits.windowGapMs and now > call.expected + limits.windowGapMs then
    -- Either the clock has stepped, or this call was delayed.
    local after_step = call.tick and call.tick.after_step
    if after_step then now = math.max(after_step, state.called_at) end
    is_known = after_step or call.expected == 0 and not may_object(state, replid)
  end
  call.now, call.reply[REPLY_NOW] = now, now
  return is_known
end

return clock
