-- Locks and entries in a partition's keys. Records are read once and written together by `commit`.
local layout = require("layout")
local records = require("records")
local writes = require("writes")
local zrange = require("zrange")

local BAR = "\255"
local command = redis.call

-- `changes` counts the changes to entries. `index_is_wrong` is set before an error that a rebuild will mend.
local storage = { changes = 0, index_is_wrong = false }
local locks, changed_locks = {}, {}
local entries, changed_entries = {}, {}

local function order_member(lock, entry)
  return layout.order_member(lock.name, entry.state == QUEUED, entry.fence, entry.token)
end

local function check_index(is_right, claim)
  if is_right then return is_right end
  storage.index_is_wrong = true
  error("expected that " .. claim, 0)
end

local function touch(lock)
  storage.changes = storage.changes + 1
  if not lock.changed then
    lock.changed = true
    changed_locks[#changed_locks + 1] = lock
  end
end

local function write(lock, token, entry)
  local field = layout.field(lock.name, token)
  entries[field], changed_entries[field], storage.changes = entry, true, storage.changes + 1
end

function storage.lock(name)
  if not locks[name] then locks[name] = records.unpack_lock(name, command("HGET", LOCKS, name)) end
  return locks[name]
end

function storage.entry(lock, token)
  local sole = lock.sole
  if sole and sole.token == token then return sole end
  if lock.waiters == 0 and (sole or lock.holders == 0) then return nil end
  local field = layout.field(lock.name, token)
  if entries[field] == nil then
    local bytes = command("HGET", LOCKS, field)
    entries[field] = bytes and records.unpack_entry(bytes, 1)
  end
  return entries[field] or nil
end

-- Whether a field of the hash, or a member of `deadlines`, is a lock's or an entry's.
function storage.is_entry(field)
  return string.sub(field, 1, 2) ~= BAR .. BAR
end

-- The lock and the entry that a field of the hash, or a member of `deadlines`, stands for.
function storage.at_field(field)
  local name, token = string.match(field, "^\255([^\255]+)\255(.+)$")
  local lock = storage.lock(name or field)
  if token then return lock, storage.entry(lock, token) end
  return lock, lock.sole
end

-- Call it after changing an entry. To change its limit, its fence or whether it is queued, remove and add it.
function storage.update(lock, entry)
  if entry == lock.sole then touch(lock) else write(lock, entry.token, entry) end
end

local function count(lock, entry, change)
  if entry.state == QUEUED then
    lock.waiters = lock.waiters + change
    assert(lock.waiters >= 0, "a place is removed only once")
    return
  end
  require("admission").count(lock, entry.limit, change)
end

function storage.add(lock, entry)
  local is_alone = lock.holders == 0 or not lock.sole and entry.limit > 1
  assert(entry.state == QUEUED or is_alone, "an exclusive lease has no other holder beside it")
  touch(lock)
  if entry.limit == 1 and entry.state ~= QUEUED then
    lock.sole, lock.holders = entry, 1
    return
  end
  count(lock, entry, 1)
  write(lock, entry.token, entry)
  command("ZADD", ORDER, "0", order_member(lock, entry))
end

function storage.remove(lock, entry)
  touch(lock)
  if entry == lock.sole then
    lock.sole, lock.holders = false, 0
    return
  end
  count(lock, entry, -1)
  write(lock, entry.token, false)
  command("ZREM", ORDER, order_member(lock, entry))
end

-- Reads the first entries with one command, as many as `unpack` can take.
local function read_entries(lock, tokens)
  local fields = {}
  for i = 1, math.min(#tokens, 2000) do fields[i] = layout.field(lock.name, tokens[i]) end
  for i, bytes in ipairs(command("HMGET", LOCKS, unpack(fields))) do
    if entries[fields[i]] == nil then entries[fields[i]] = bytes and records.unpack_entry(bytes, 1) end
  end
end

local function first_entries(lock, queued, from, most)
  local prefix = layout.order_prefix(lock.name, queued)
  local found = zrange.order("[" .. prefix .. from, "(" .. prefix .. BAR, most)
  for i = 1, #found do found[i] = string.sub(found[i], #prefix + NUMBER_BYTES + 1) end
  if found[2] then read_entries(lock, found) end
  for i = 1, #found do
    found[i] = check_index(storage.entry(lock, found[i]), "each member of `order` has an entry")
  end
  return found
end

function storage.queue(lock, most)
  if lock.waiters == 0 then return {} end
  local places = first_entries(lock, true, "", most)
  check_index(places[1], "a queue with waiters has a head")
  return places
end

function storage.head(lock)
  return storage.queue(lock, "1")[1]
end

-- Up to `most` holders, by fencing token, starting at `from_fence`.
function storage.holders(lock, from_fence, most)
  if lock.sole then return { lock.sole.fence >= from_fence and lock.sole or nil } end
  if lock.holders == 0 then return {} end
  return first_entries(lock, false, struct.pack(">d", from_fence), most)
end

function storage.holder(lock, fence)
  local lease = storage.holders(lock, fence, 1)[1]
  return lease and lease.fence == fence and lease or nil
end

-- The fields of the oldest unpublished leases. With "WITHSCORES", each is followed by its score.
function storage.unpublished(most, ...)
  return zrange.deadlines("-inf", "(0", most, ...)
end

-- If this field of the hash holds a published lease, returns its lock's name and the lease.
function storage.published_in(field, bytes)
  local name, lease
  if string.byte(field) ~= 255 then
    name, lease = field, records.unpack_lock(field, bytes).sole
  elseif string.byte(field, 2) ~= 255 then
    name, lease = string.match(field, "^\255([^\255]+)"), records.unpack_entry(bytes, 1)
  end
  if lease and lease.published then return name, lease end
end

-- Up to `most` listed names that start with `prefix` and sort after `after`.
function storage.names(prefix, after, most)
  -- Lua compares strings by the locale. So the gateway compares, and sends no `after` that is before the
  -- prefix.
  local from = after == "" and "[" .. prefix or "(" .. after
  return zrange.order(from, "(" .. prefix .. BAR, most)
end

local function any_between(from, to)
  return zrange.order("[" .. BAR .. from, "(" .. BAR .. to, "1")[1] ~= nil
end

-- Whether any caller's lock has a place, or a holder that isn't sole.
function storage.any_entries()
  return any_between("", RESERVED) or any_between(RESERVED .. BAR, BAR)
end

-- Puts one field of the hash back into both sorted sets.
function storage.reindex(field)
  if not storage.is_entry(field) then return end
  local lock, entry = storage.at_field(field)
  if entry then
    -- The member for a parking id may be lost with the index. So a parked place ends unless it is claimed.
    local score = entry.parking_id and require("call").now or records.score(entry)
    command("ZADD", DEADLINES, string.format("%d", score), field)
  end
  if field ~= lock.name then
    command("ZADD", ORDER, "0", order_member(lock, entry))
  elseif lock.listed and not records.is_reserved(field) then
    command("ZADD", ORDER, "0", field)
  end
end

function storage.commit()
  for i = 1, #changed_locks do
    local lock = changed_locks[i]
    local score = lock.sole and records.score(lock.sole)
    if lock.holders > 0 or lock.waiters > 0 then
      writes.put(lock.name, records.pack_lock(lock), score ~= lock.score and score)
      if not lock.listed and not records.is_reserved(lock.name) then writes.list(lock.name) end
    elseif lock.stored then
      writes.delete(lock.name)
      if lock.listed then writes.unlist(lock.name) end
    end
    if lock.score and not score then writes.clear_score(lock.name) end
  end
  for field in pairs(changed_entries) do
    local entry = entries[field]
    if entry then
      writes.put(field, records.pack_entry(entry), records.score(entry))
    else
      writes.delete(field)
      writes.clear_score(field)
    end
  end
end

return storage
