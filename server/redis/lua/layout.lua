-- The stored bytes, for both paths. Changing them takes a new format version (see epoch.lua).
--
--   locks      hash   NAME -> lock;  | NAME | TOKEN -> entry;  | | WORD -> another module's record
--   deadlines  zset   the locks' and entries' fields, by `records.score`; NAME stands for its sole holder
--   order      zset   NAME;  | NAME | h FENCE TOKEN;  | NAME | q TICKET TOKEN   (all by bytes)
--
-- "|" is the byte 255, which no UTF-8 text contains. Both sorted sets can be rebuilt from the hash.
--
-- An entry is what one lease token has at one lock: a place in the queue, or a lease. Its values are:
--   flag       PUBLISHED if the lease is in the log, and so in the gateways' mirrors; otherwise UNPUBLISHED
--   state      QUEUED, HELD, or one of the two ending states, REVOKED and COOLDOWN
--   mode       for display and comparison only; LONG_LIVED may be added
--   limit      the most holders that it tolerates, itself included
--   fence      a lease's fencing token; a place's ticket, drawn from the same counter
--   expiry     its deadline, which is its last millisecond; for a parked place, its parking id
--   since      when it joined the queue, or was granted
--   ttl        the length that was asked for
--   gateway    the gateway of the attempt that made it, or took it over
--   attempt    the attempt that may still undo this entry; otherwise 0
--   extra      a number whose meaning depends on the kind of entry; records.lua names each
--   token, owner
--
-- A lock's record is its form, and its counts of holders and waiters. A holder whose limit is 1 is the lock's
-- sole holder, and its entry follows, so that a mutex is one record. Otherwise a count of the holders
-- for each limit follows.

-- The one place that decodes an entry. Returns its values.
local function unpack_entry(bytes, at)
  -- An entry of format 1 has no flag, and starts with a lower byte.
  if string.byte(bytes, at) < UNPUBLISHED then return require("migration").unpack_entry(bytes, at) end
  return struct.unpack(ENTRY, bytes, at)
end

-- Returns a lock's form, its number of waiters and its sole holder's values, if it has such a holder.
local function unpack_mutex(bytes)
  if not bytes then return end
  local form, _, waiters = struct.unpack(COUNTS, bytes)
  if form ~= WITH_LIMITS then return form, waiters, unpack_entry(bytes, AFTER_COUNTS) end
end

-- Returns a free lock, or one that has no sole holder and no waiter, as admission.lua needs it.
local function unpack_shared(bytes)
  if not bytes then return { holders = 0, waiters = 0, by_limit = false } end
  local form, holders, waiters = struct.unpack(COUNTS, bytes)
  if form ~= WITH_LIMITS or waiters > 0 then return end
  return { holders = holders, waiters = 0, by_limit = cmsgpack.unpack(string.sub(bytes, AFTER_COUNTS)) }
end

local function pack_shared(lock)
  return struct.pack(COUNTS, WITH_LIMITS, lock.holders, lock.waiters) .. cmsgpack.pack(lock.by_limit or {})
end

-- What comes before the fencing token or ticket in `order`.
local function order_prefix(name, queued)
  return "\255" .. name .. (queued and "\255q" or "\255h")
end

-- A row is a lease as a gateway gets it, in a result, the log or a scan. It is a JSON array. `...` is: fence,
-- deadline, since, state, mode, limit, ttl, extra, gateway, attempt. These numbers are formatted here,
-- because cjson would round them.
local function row(name, token, owner, ...)
  local texts = string.sub(cjson.encode({ name, token, owner }), 2)
  return string.format("[%d,%d,%d,%d,%d,%d,%d,%d,%d,%d,", ...) .. texts
end

return {
  unpack_entry = unpack_entry, unpack_mutex = unpack_mutex, unpack_shared = unpack_shared,
  pack_shared = pack_shared, row = row, order_prefix = order_prefix,
  -- The field of an entry that isn't a sole holder.
  field = function(name, token) return "\255" .. name .. "\255" .. token end,
  order_member = function(name, queued, fence, token)
    return order_prefix(name, queued) .. struct.pack(">d", fence) .. token
  end,
}
