-- Opens data of an earlier format. The epoch's record is converted at once, and an entry of format 1 when it
-- is read. From then on, the earlier gateways refuse the data.
local call = require("call")

local OLD_SUMMARY_FIELD = "\255\255summary"

local migration = {}

-- Changes nothing. A gateway with no mirror yet waits until the old gateways have finished a recovery, since
-- they know more.
function migration.read_epoch(old)
  local summary = old.version == 2 and redis.call("HGET", LOCKS, OLD_SUMMARY_FIELD)
  if summary then old.counter, old.called_at = select(2, struct.unpack("<Bdd", summary)) end
  local in_window = old.open_for or (old.window_end or 0) > 0
  if in_window and math.abs(call.clock - old.called_at) <= limits.windowGapMs and not call.mirrored then
    error("a gateway of format " .. old.version .. " is restoring its leases; this one starts after that", 0)
  end
  old.offset = 0
  if old.version == 2 then return old end
  -- This record starts a new epoch, and covers no fencing token. After a flush during an upgrade, a gateway
  -- of format 1 restores only its own leases, and the mirrors must add the rest.
  return { id = old.id, first = 0, counter = 0, cursor = old.cursor, called_at = old.called_at, offset = 0 }
end

-- The epoch goes on, so grants don't pause.
function migration.convert_format_2(state)
  redis.call("HDEL", LOCKS, OLD_SUMMARY_FIELD)
  require("history").start(state)
  -- An old gateway may have known this node by another address, which would look like a promotion.
  state.node = call.node
  -- No window may wait for the old gateways, which can't merge or sign off any more.
  if state.cursor or redis.call("EXISTS", DEADLINES, ORDER) < 2 then return end
  local storage = require("storage")
  local roster = storage.lock(ROSTER)
  for _, lease in ipairs(storage.holders(roster, 0, "-1")) do require("leases").remove(roster, lease) end
end

-- Returns the values that layout.lua lists. Format 1 indexed every lease by its deadline, which is how a
-- published one is stored.
function migration.unpack_entry(bytes, at)
  local flag = string.byte(bytes, at) == QUEUED and UNPUBLISHED or PUBLISHED
  return flag, struct.unpack("<BBI4dddI4dddBc0Hc0", bytes, at)
end

return migration
