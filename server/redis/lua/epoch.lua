-- Notices that Redis has lost data, and keeps the counter.
--
-- Every key of a partition always exists, so a missing key means a loss. So does another primary, a counter
-- that went backwards, or a caller from another history. Each starts a new epoch, which keeps the leases that
-- survived. If Redis hides its identity, each new connection may lead to another primary, so it starts an
-- epoch too. A new epoch closes no connection, so one gateway's epoch doesn't make the others start theirs.
local call = require("call")
local history = require("history")
local writes = require("writes")

local FORMAT_VERSION = 3

local epoch = {}
-- `state` is the epoch's record:
-- id         the epoch's id
-- replid     the primary's `master_replid`; empty if Redis hides it
-- process    see replid.lua
-- node       the primary's address; see call.lua
-- first      below every fencing token of this epoch
-- counter    the last number drawn. It is in the leases' own hash, so that the two are lost together
-- parent     the epoch before this one, and its last counter
-- doubted    see `trust_if_nothing_lost`
-- cursor     where the scan goes on, while the sorted sets are being rebuilt
-- The other fields are those of clock.lua, history.lua, move.lua and window.lua.
--
-- A second, short record is the summary: steady (1 unless grants are stopped), counter, called_at, offset,
-- first, id and replid. The shortcuts read and write only the summary, so its counter and called_at are the
-- newer ones. A later format must delete it, or this script's shortcuts would go on running.
local state
local changed, drawn, last_batch, counter_copy

-- Holds the number of the caller's last batch, for as long as the caller is on the roster.
local BATCH = BATCH_FIELD .. call.gateway_id

-- Whether this is a failover to a node that has the latest epoch. It doesn't count if that epoch's window was
-- still waiting after a loss.
local function is_promotion(old)
  local latest = old.id == call.epoch or call.epoch == ""
  return call.node ~= "" and old.node ~= call.node and latest and (old.promoted or not old.open_for)
end

local function begin(old, replid)
  -- An unfinished rebuild starts again: a cursor means nothing to another process.
  local cursor = old and (old.cursor or redis.call("EXISTS", DEADLINES, ORDER) < 2) and "0" or nil
  if old then
    require("covered").add({ old.first, old.counter })
  else
    redis.call("UNLINK", DEADLINES, ORDER)
  end
  redis.call("ZADD", DEADLINES, "+inf", ANCHOR)
  redis.call("ZADD", ORDER, "0", ANCHOR)
  local highest = math.max(old and old.counter or 0, tonumber(redis.call("GET", COUNTER)) or 0, call.floor)
  local first = math.max(call.clock_us, highest + limits.epochGap)
  redis.call("SET", COUNTER, string.format("%d", first))
  state = {
    version = FORMAT_VERSION, id = history.new_id(replid .. (old and old.id or "")), replid = replid,
    process = require("replid").process(), node = call.node, first = first, counter = first, cursor = cursor,
    called_at = call.now, offset = call.now - call.clock, open_for = 0, frozen = old and old.frozen,
    parent = old and { old.id, old.counter }, promoted = old and is_promotion(old) or nil,
  }
  if old then history.go_on(state, old) end
  changed = true
end

-- `doubted` marks an epoch that began only because a gateway started on a Redis that hides its identity. If
-- the caller's connection has lasted since the epoch before, Redis has lost nothing. The window then needn't
-- wait for a dead gateway.
local function trust_if_nothing_lost()
  if call.anonymous and call.epoch == state.parent[1] and call.floor <= state.parent[2] then
    state.doubted, state.promoted, changed = nil, state.open_for and true, true
  end
end

local function is_same_node(replid)
  if not state.replid then return false end
  if call.anonymous or state.replid == replid then return true end
  changed = true
  return replid and require("replid").follow_harmless_change(state, replid)
end

function epoch.read()
  local stored = redis.call("HMGET", LOCKS, ANCHOR, BATCH, SUMMARY_FIELD)
  state, last_batch = stored[1] and cmsgpack.unpack(stored[1]), tonumber(stored[2])
  if state and (state.version == 1 or state.version == 2) then
    state = require("migration").read_epoch(state)
  elseif state and state.version ~= FORMAT_VERSION then
    error("the stored locks have format " .. tostring(state.version) .. ": upgrade this gateway", 0)
  elseif state and stored[3] then
    state.counter, state.called_at = select(2, struct.unpack(SUMMARY, stored[3]))
  end
  return state
end

local function begin_if_lost(replid)
  -- A caller that has seen a higher counter has seen writes that this copy lacks.
  local intact = state and is_same_node(replid) and call.floor <= state.counter
  local whole = redis.call("EXISTS", DEADLINES, ORDER, COUNTER) == 3
  if state and history.is_foreign(state) then
    begin(state, replid or "")
    history.join(state)
    state.parent, state.promoted = nil, nil
  elseif not (intact and whole) then
    local is_start = not replid and call.epoch == "" and whole
    local was_settled = is_start and state and (state.promoted or not state.open_for)
    begin(state, replid or "")
    state.doubted = was_settled or nil
  elseif state.doubted then
    trust_if_nothing_lost()
  end
end

-- `replid` is nil if Redis hides it. Returns the epoch's record, or nil if the time is in doubt. It sets what
-- the call may do:
--   call.recovering  grants are stopped for every gateway, and nothing expires
--   call.may_grant   the caller may grant, undo and revoke
--   call.may_renew   it may renew or release a lease that is here
--   call.overtime    the window is open only for a late gateway, so a release no longer waits for it
function epoch.open(replid)
  if not (replid or call.replicated) then
    error("Redis hides its identity from scripts: allow INFO, or set --min-replicas", 0)
  end
  epoch.read()
  if state and (state.frozen or state.moved) then state, changed = require("move").admit(state), true end
  if state and not require("clock").set(state, replid) then return nil end
  if state and state.version == 2 then
    require("migration").convert_format_2(state)
    state.version, changed = FORMAT_VERSION, true
  end
  begin_if_lost(replid)
  -- This read also keeps the key from being evicted as unused. EXISTS doesn't count as a use.
  if call.tick then counter_copy = tonumber(redis.call("GET", COUNTER)) end

  local serving = call.stage == SERVING
  call.may_grant, call.may_renew = serving, serving
  if state.open_for then history.witness(state) end
  -- Even with nothing else to write, `called_at` must stay recent enough that no call finds a gap.
  local is_stale = math.abs(call.now - state.called_at) > limits.windowGapMs / 2
  if state.open_for or state.pause or is_stale or state.offset ~= call.now - call.clock then
    require("window").keep(state)
    state.offset, changed = call.now - call.clock, true
  end
  return state
end

-- Call it after changing the epoch's record.
function epoch.touch()
  changed = true
end

-- Refuses a batch that was overtaken or repeated on its way. An Acquire that ran after its own undo would
-- leave a lease that nobody holds.
-- Returns "batch" if it may run, "overtaken" if not, and nil if the caller isn't on the roster yet.
function epoch.accept_batch()
  if not last_batch then return nil end
  if tonumber(call.number) <= last_batch then return "overtaken" end
  writes.put(BATCH, call.number)
  return "batch"
end

function epoch.expect_batches()
  if not last_batch then writes.put(BATCH, call.number) end
end

function epoch.rebuild_step()
  local page = redis.call("HSCAN", LOCKS, state.cursor, "COUNT", limits.scanStep)
  for i = 1, #page[2], 2 do require("storage").reindex(page[2][i]) end
  state.cursor = page[1] ~= "0" and page[1] or nil
end

function epoch.first()
  return state.first
end

function epoch.left_over()
  return state.left_over or {}
end

function epoch.granted_here(fence)
  return fence > state.first
end

function epoch.next_fence()
  if state.counter >= MAX_FENCE then error("the fencing counter has reached 2^53", 0) end
  state.counter, drawn = state.counter + 1, true
  return state.counter
end

-- Makes sure that this call draws a number from the counter. A Redis that lacks the call's writes then has a
-- lower counter, and a mirror whose mark has reached the number has those writes.
function epoch.count_write()
  if not drawn then epoch.next_fence() end
end

function epoch.commit()
  -- A recent copy of the counter, in case the hash is lost while the clock is behind.
  if call.tick and counter_copy ~= state.counter then
    redis.call("SET", COUNTER, string.format("%d", state.counter))
  end
  if not (changed or drawn) then return end
  state.called_at = call.now
  if changed then writes.put(ANCHOR, cmsgpack.pack(state)) end
  local steady = (state.open_for or state.pause or state.frozen) and 0 or 1
  writes.put(SUMMARY_FIELD, struct.pack(SUMMARY, steady, state.counter, call.now, state.offset, state.first,
    state.id, #state.replid, state.replid))
end

return epoch
