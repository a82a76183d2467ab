-- The general path. It opens the epoch, and runs a tick, or the operations that no shortcut has run.
--
-- If the time is in doubt (see clock.lua), it runs nothing and adds {} to the reply. Otherwise it adds
-- {epoch, parent, recovering, behind, full, overtaken, offset, tick}:
--   parent      see epoch.lua; empty unless the caller's epoch is not the current one
--   behind      1 if a sweep, a rebuild or the publishing has more to do
--   overtaken   1 if the batch didn't run, because it or a later one already has
--   offset      see clock.lua
--   tick        see tick.lua; missing if the tick didn't run
-- A preflight changes nothing, and returns only {replicas, full, whether range queries use ZRANGE, identity}.
local call = require("call")
local epoch = require("epoch")
local log = require("log")
local node = require("node")
local notices = require("notices")
local storage = require("storage")
local writes = require("writes")
local zrange = require("zrange")

local reply = call.reply
local files = {
  acquire = "acquiring", claim = "acquiring", leave = "acquiring", undo = "acquiring", swap = "acquiring",
  renew = "holding", release = "holding", revoke = "holding",
  replay = "merging", erase = "merging", inspect = "queries", names = "queries",
}

-- Redis raises its own errors as tables.
local function text_of(problem)
  return type(problem) == "table" and problem.err or tostring(problem)
end

-- Ends a bounded number of overdue entries. Returns whether more may be due.
local function sweep()
  if call.recovering then return false end
  local due = zrange.deadlines("0", string.format("(%d", call.now), limits.sweepStep)
  return due[1] ~= nil and require("rules").sweep(due)
end

local function run_operation(kind, name, ...)
  return require(files[kind])[kind](storage.lock(name), ...)
end

-- An error fails only its own operation, with the status "failed", if that operation has changed nothing.
local function try_operation(...)
  local changes = storage.changes
  local succeeded, status, a, b = pcall(run_operation, ...)
  if succeeded then return status, a, b end
  if call.tick or storage.changes ~= changes or storage.index_is_wrong then error(status, 0) end
  return "failed", text_of(status)
end

local function run_operations()
  local ops, at, slot = call.input, FIRST_OPERATION, FIRST_RESULT
  if not ops[at] then return end
  while ops[at] do
    local kind, name, last = ops[at + 1], ops[at + 2], at + ops[at]
    if not reply[slot] or reply[slot] == "later" then
      local status, a, b = try_operation(kind, name, unpack(ops, at + 3, last))
      reply[slot], reply[slot + 1], reply[slot + 2] = status, a or 0, b or 0
    end
    at, slot = last + 1, slot + 3
  end
  epoch.count_write()
end

-- Returns whether there is more to do at once, and what ran: "batch", "overtaken", "tick" or nothing.
local function run(state)
  -- Nothing may read a half-built index.
  if state.cursor then
    if call.tick then epoch.rebuild_step() end
    return true
  end
  if not call.tick then
    local verdict = call.shortcuts_ran and "batch" or epoch.accept_batch()
    if verdict ~= "batch" then return false, verdict end
    local behind = sweep()
    run_operations()
    return behind, verdict
  end
  local tick = require("tick")
  local behind = sweep()
  local more_due = tick.publish()
  run_operations()
  tick.write(state, not more_due)
  return behind or more_due, "tick"
end

local function flag(value)
  return value and 1 or 0
end

if call.preflight then
  local stored = epoch.read()
  local identity = stored and (stored.id or "moved") .. " " .. (node.id or "") or ""
  return { node.replicas, flag(node.full), flag(zrange.is_unified), identity }
end

local state = epoch.open(node.id)
if not state then
  reply[REPLY_GENERAL] = {}
  return reply
end
local is_current, behind, ran = call.epoch == state.id, false, nil
-- Nothing runs under another epoch. The caller must merge its mirror first, and a request that was delayed
-- across a loss must do nothing.
if is_current then
  local succeeded
  succeeded, behind, ran = pcall(run, state)
  if not succeeded then
    -- The locks in the hash are unchanged, but the indexes may be half written or wrong. Delete them, so that
    -- the next call starts an epoch and rebuilds them.
    redis.call("UNLINK", DEADLINES, ORDER)
    -- server/redis/partition.ts knows this text.
    error("the script failed, and its indexes will be rebuilt: " .. text_of(behind), 0)
  end
end

storage.commit()
if log.commit() then epoch.count_write() end
epoch.commit()
writes.send()
notices.send_hints()
reply[REPLY_COUNTER], reply[REPLY_GENERAL] = state.counter, {
  state.id, not is_current and state.parent or {}, flag(state.open_for or state.pause), flag(behind),
  flag(node.full), flag(ran == "overtaken"), state.offset,
  ran == "tick" and require("tick").read(state) or nil,
}
return reply
