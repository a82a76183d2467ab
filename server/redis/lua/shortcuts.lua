-- The fast path: it takes, queues for, renews, releases and hands over a mutex. It also takes and
-- releases a read lock or a permit, if nobody waits. These operations are most of the traffic. It works on
-- the packed records, and so avoids the tables that make the general path slow. The file returns true if it
-- has run the whole batch. If it skips an operation, that has "later" in the reply, and general.lua runs it.
local call = require("call")
local layout = require("layout")

local input, reply, gateway = call.input, call.reply, call.gateway

-- 1. Read the epoch's summary, the caller's last batch number, and the locks.

local batch_field = BATCH_FIELD .. call.gateway_id
local fields, count, at = { SUMMARY_FIELD, batch_field, nil }, 0, FIRST_OPERATION
while input[at] do
  count = count + 1
  fields[count + 2], at = input[at + 2], at + input[at] + 1
end
local stored = redis.call("HMGET", LOCKS, unpack(fields))
if not (stored[1] and stored[2]) then return false end

-- 2. Go on only if epoch.lua would find nothing to do, and would accept the batch.

-- Every fencing token of this epoch is above `epoch_start`.
local steady, counter_before, called_at, offset, epoch_start, epoch, replid =
  struct.unpack(SUMMARY, stored[1])
local now = call.clock + offset
local as_expected = steady == 1 and epoch == call.epoch and call.floor <= counter_before
  and (call.anonymous or replid == require("node").id)
  and math.abs(now - called_at) <= limits.windowGapMs
  and call.number + 0 > stored[2] + 0
  and counter_before + count < MAX_FENCE
  and redis.call("EXISTS", DEADLINES, ORDER, COUNTER) == 3
if not as_expected then return false end
call.now, reply[REPLY_NOW] = now, now

-- 3. Run the operations. A shortcut returns the lock's new record, or false for none, and then the result
-- that the general operation would. If anything is unusual, it changes nothing and returns nothing.

local counter, unpublished_score, log = counter_before, nil, nil
-- The writes, as the arguments of one command of each kind. `add` makes a list when it is first needed.
local put = { SUMMARY_FIELD, false, batch_field, call.number, nil, nil }
local deleted, scored, order_added, order_removed
-- The records that this call has written, by field. LEFT marks a lock or an entry whose later operations must
-- take the general path, because an earlier operation was skipped or has removed it.
local written, LEFT = {}, "left"

local function add(list, a, b)
  if not list then return { a, b } end
  local n = #list
  list[n + 1], list[n + 2] = a, b
  return list
end

-- Draws the fencing token of a new lease, which is then `counter`. `field` is where the lease is stored.
local function start_lease(field)
  counter = counter + 1
  -- The whole batch uses its first lease's score. A score that is too low only delays the mark.
  unpublished_score = unpublished_score or string.format("%d", counter - BELOW_ZERO)
  scored = add(scored, unpublished_score, field)
end

-- Returns the record of a lock whose sole holder is a new lease.
local function grant(name, form, waiters, token, attempt, mode, ttl, owner)
  start_lease(name)
  return struct.pack(COUNTS_AND_ENTRY, form, 1, waiters, UNPUBLISHED, HELD, mode, 1, counter, now + ttl, now,
    ttl, gateway, attempt, 0, #token, token, #owner, owner)
end

local function acquire_shared(name, bytes, token, attempt, mode, limit, ttl, owner)
  local admission, lock, field = require("admission"), layout.unpack_shared(bytes), layout.field(name, token)
  if not (lock and admission.admits(lock, limit)) then return end
  if bytes and (written[field] or redis.call("HGET", LOCKS, field)) then return end
  admission.count(lock, limit, 1)
  start_lease(field)
  written[field] = struct.pack(ENTRY, UNPUBLISHED, HELD, mode, limit, counter, now + ttl, now, ttl, gateway,
    attempt, 0, #token, token, #owner, owner)
  add(put, field, written[field])
  order_added = add(order_added, "0", layout.order_member(name, false, counter, token))
  if not bytes then add(order_added, "0", name) end
  return layout.pack_shared(lock), "granted", counter
end

local function acquire(name, bytes, token, attempt, mode, limit, ttl, owner, stays, max_waiters)
  if limit ~= 1 then return acquire_shared(name, bytes, token, attempt, mode, limit, ttl, owner) end
  if not bytes then return grant(name, UNLISTED, 0, token, attempt, mode, ttl, owner), "granted", counter end

  local form, waiters, _, _, _, _, _, deadline, _, _, _, _, _, holder = layout.unpack_mutex(bytes)
  if not (form and stays) or max_waiters > 0 or deadline < now or holder == token then return end
  local field = layout.field(name, token)
  if waiters > 0 and (written[field] or redis.call("HGET", LOCKS, field)) then return end
  counter = counter + 1
  written[field] = struct.pack(ENTRY, UNPUBLISHED, QUEUED, mode, 1, counter, now + limits.placeMs, now, ttl,
    gateway, attempt, epoch_start, #token, token, #owner, owner)
  add(put, field, written[field])
  scored = add(scored, string.format("%d", now + limits.placeMs), field)
  order_added = add(order_added, "0", layout.order_member(name, true, counter, token))
  if form == UNLISTED then add(order_added, "0", name) end
  local record = struct.pack(COUNTS, WITH_SOLE, 1, waiters + 1) .. string.sub(bytes, AFTER_COUNTS)
  return record, "queued", counter
end

local function renew(name, bytes, token, asked_ttl, only_fence)
  local form, waiters, flag, state, mode, limit, fence, deadline, since, ttl, granter, _, extra, holder,
    owner = layout.unpack_mutex(bytes)
  if holder ~= token or flag ~= PUBLISHED or state ~= HELD or deadline < now then return end
  if only_fence > 0 and only_fence ~= fence then return end
  deadline = math.max(deadline, now + (asked_ttl > 0 and asked_ttl or ttl))
  scored = add(scored, string.format("%d", deadline), name)
  local row = layout.row(name, token, owner, fence, deadline, since, state, mode, limit, ttl, extra,
    granter, 0)
  log = log or require("log")
  log.put(row)
  return struct.pack(COUNTS_AND_ENTRY, form, 1, waiters, flag, state, mode, limit, fence, deadline, since,
    ttl, granter, 0, extra, #token, token, #owner, owner), "held", row
end

-- Grants the head of the queue, if it wants a mutex and `rules.advance` would grant it. Returns the record.
local function hand_over(name, waiters)
  local prefix = layout.order_prefix(name, true)
  -- A place that this call has made isn't in `order` yet, and comes after all that are.
  local member = require("zrange").order("[" .. prefix, "(" .. prefix .. "\255", "1")[1]
  local field = member and layout.field(name, string.sub(member, #prefix + NUMBER_BYTES + 1))
  local head = field and redis.call("HGET", LOCKS, field)
  if not head then return end
  local _, _, mode, limit, _, expiry, _, ttl, place_gateway, attempt, kept_in, token, owner =
    layout.unpack_entry(head, 1)
  -- `rules.keep` explains why a place records an epoch.
  local own = place_gateway == gateway and attempt ~= 0 and kept_in == epoch_start
  if not own or limit ~= 1 or expiry < now then return end
  local record = grant(name, WITH_SOLE, waiters - 1, token, attempt, mode, ttl, owner)
  deleted, order_removed = add(deleted, field), add(order_removed, member)
  reply[REPLY_EVENTS] = add(add(reply[REPLY_EVENTS], "granted", attempt), counter)
  return record
end

local function release(name, bytes, token, cooldown, only_fence, described_from)
  local form, waiters, flag, state, _, limit, fence, deadline, since, _, _, _, _, holder =
    layout.unpack_mutex(bytes)
  local shared = bytes and not form and layout.unpack_shared(bytes)
  local field = shared and layout.field(name, token)
  local entry = field and not written[field] and redis.call("HGET", LOCKS, field)
  if entry then
    flag, state, _, limit, fence, deadline, since, _, _, _, _, holder = layout.unpack_entry(entry, 1)
  end
  if holder ~= token or state ~= HELD or deadline < now or cooldown > 0 or only_fence > 0 then return end
  -- An earlier epoch's lease needs a tombstone.
  if fence <= epoch_start then return end
  -- If this call has handed the lock over, `order` still shows that waiter at the head.
  if fence > counter_before then return end
  local held, record = now > since and now - since or 0, false
  if held >= described_from then return end
  if shared then
    require("admission").count(shared, limit, -1)
    deleted, written[field] = add(deleted, field), LEFT
    order_removed = add(order_removed, layout.order_member(name, false, fence, token))
    record = shared.holders > 0 and layout.pack_shared(shared)
  elseif waiters > 0 then
    record = hand_over(name, waiters)
    if not record then return end
  end
  if not record then
    deleted = add(deleted, name)
    if form ~= UNLISTED then order_removed = add(order_removed, name) end
  end
  if flag == PUBLISHED then
    log = log or require("log")
    log.ended(fence)
  end
  return record, "released", fence, held
end

local ran = 0
at = FIRST_OPERATION
for i = 1, count do
  local kind, name, last = input[at + 1], input[at + 2], at + input[at]
  local shortcut = kind == "acquire" and acquire or kind == "release" and release or kind == "renew" and renew
  local bytes = written[name] or stored[i + 2]
  local _, record, status, a, b
  if shortcut and bytes ~= LEFT then
    -- A shortcut reads before it changes anything. If a record can't be read, the general path reports that.
    _, record, status, a, b = pcall(shortcut, name, bytes, unpack(input, at + 3, last))
    record = status and record
  end
  if status then ran = ran + 1 end
  if record then add(put, name, record) end
  -- Only a later operation reads `written`. Skipping the last write saves growing the table.
  if i < count then written[name] = record or LEFT end
  local slot = FIRST_RESULT + 3 * (i - 1)
  reply[slot], reply[slot + 1], reply[slot + 2] = status or "later", a or 0, b or 0
  at = last + 1
end
if ran == 0 then return false end

-- 4. Write. The call draws a number, as in `epoch.count_write`. The removals can come last, since no shortcut
-- stores a field that an earlier one removed.

if counter == counter_before then counter = counter + 1 end
put[2] = struct.pack(SUMMARY, 1, counter, now, offset, epoch_start, epoch, #replid, replid)
redis.call("HSET", LOCKS, unpack(put))
if deleted then redis.call("HDEL", LOCKS, unpack(deleted)) end
if log then
  log.commit()
  require("writes").send()
end
if scored then redis.call("ZADD", DEADLINES, unpack(scored)) end
if deleted then redis.call("ZREM", DEADLINES, unpack(deleted)) end
if order_added then redis.call("ZADD", ORDER, unpack(order_added)) end
if order_removed then redis.call("ZREM", ORDER, unpack(order_removed)) end
reply[REPLY_COUNTER], call.shortcuts_ran = counter, true
return ran == count
