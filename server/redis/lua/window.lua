-- The recovery window, which each epoch starts with, and the short pause after a stall.
--
-- In the epoch's record:
--   open_for    how long the window has been open; nil once it is closed
--   promoted    whether the window waits for no absent gateway, as after a promotion
--   all_merged  whether every gateway on the roster has merged its mirror
--   resumed_at  when the last stall in the window ended
--   pause       what is left of a pause
local call = require("call")

local window = {}

local function restrict_call(state)
  call.recovering, call.may_grant = true, false
  if not state.open_for then return end
  -- Until the gateways have merged, a lease that is here may have been released or revoked.
  local trusted = state.all_merged or state.open_for > limits.renewalGraceMs
  call.may_renew = trusted and call.stage >= RENEWING
  call.overtime = state.open_for > limits.recoveryWindowMs and not state.all_merged and call.stage >= MERGED
end

-- Counts the time since the last call.
function window.keep(state)
  local gap = math.abs(call.now - state.called_at)
  -- Gateways call many times a second. In a longer gap Redis was stalled or out of reach, and no gateway
  -- could use that time.
  local stalled = gap > limits.windowGapMs
  local passed = stalled and limits.tickMs or gap
  if state.open_for then
    if stalled then state.resumed_at = call.now end
    state.open_for = state.open_for + passed
  elseif state.pause then
    state.pause = state.pause > passed and state.pause - passed or nil
  elseif gap > limits.stallMs and require("storage").any_entries() then
    -- The gateways couldn't keep their places alive during the stall. The pause gives them time for that.
    state.pause = limits.pauseMs
  end
  if state.open_for or state.pause then restrict_call(state) end
end

-- How long the window stays open for a gateway that hasn't merged. A merge may take any time, so once the
-- gateway has come, the wait counts from its last step.
local function wait_for(gateway, state)
  local wait = state.promoted and 0 or call.tick.wait
  if not gateway.advanced_at then return call.tick.has_waited and 0 or wait end
  local patience = gateway.present and limits.mergePatienceMs or limits.recoveryWindowMs
  return gateway.advanced_at + math.max(wait, patience)
end

-- Closes the window if it has nobody left to wait for. `gateways` is the roster.
function window.review(state, gateways)
  local wait
  for _, gateway in ipairs(gateways) do
    if not gateway.merged then wait = math.max(wait or 0, wait_for(gateway, state)) end
  end
  state.all_merged = not wait or nil
  -- Only a gateway that has merged closes the window. If none can merge, the leases must not start to expire.
  if call.stage >= MERGED and state.open_for > math.max(limits.recoveryWindowMs, wait or 0) then
    state.open_for, state.promoted, state.all_merged, state.resumed_at = nil, nil, nil, nil
    require("history").close_window(state)
  end
end

return window
