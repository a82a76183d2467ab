-- A primary also changes its `master_replid` when it makes or frees its replication backlog. It makes one for
-- its first replica or backup, and frees it long after the last. No write is lost then.
local call = require("call")

local replid = {}

local function field(section, name)
  local info = not call.anonymous and redis.pcall("INFO", section)
  return type(info) == "string" and string.match(info, "\n" .. name .. ":(%x+)") or ""
end

-- Returns the id of Redis's process, and whether it has a backlog.
function replid.process()
  return { field("server", "run_id"), field("replication", "repl_backlog_active") }
end

-- Returns whether only the backlog has changed, and then records the new id.
function replid.follow_harmless_change(state, new_id)
  local before, now = state.process, replid.process()
  if not before or now[1] == "" or now[1] ~= before[1] or now[2] == before[2] then return false end
  -- A process that was a replica meanwhile has a second id, until it frees its backlog much later.
  local was_replica = not string.find(field("replication", "master_replid2"), "^0+$")
  if was_replica or call.now - state.called_at > limits.stallMs then return false end
  state.replid, state.process = new_id, now
  return true
end

return replid
