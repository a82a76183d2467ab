-- The fencing tokens that Redis covers. If Redis covers a lease and doesn't have it, that lease has ended.
--
-- The current epoch is covered up to the counter. The earlier ones are stored as ranges, one for each
-- epoch, in a flat ascending list: FROM, TO, FROM, TO. A range holds the tokens above FROM, up to TO.
local call = require("call")
local epoch = require("epoch")
local writes = require("writes")

local FIELD = "\255\255covered"

local covered = {}
local stored = redis.call("HGET", LOCKS, FIELD)
local ranges = stored and cmsgpack.unpack(stored) or {}

function covered.is_in(list, fence)
  for i = #list - 1, 1, -2 do
    if fence > list[i] then return fence <= list[i + 1] end
  end
  return false
end

function covered.has(fence)
  return epoch.granted_here(fence) or covered.is_in(ranges, fence)
end

-- `more` is a flat ascending list too.
function covered.add(more)
  local joined, i, j = {}, 1, 1
  while ranges[i] or more[j] do
    local from, to
    if not more[j] or (ranges[i] and ranges[i] < more[j]) then
      from, to, i = ranges[i], ranges[i + 1], i + 2
    else
      from, to, j = more[j], more[j + 1], j + 2
    end
    local n = #joined
    assert(n == 0 or from >= joined[n - 1], "covered ranges ascend")
    if n > 0 and from <= joined[n] then
      joined[n] = math.max(joined[n], to)
    elseif to > from then
      joined[n + 1], joined[n + 2] = from, to
    end
  end
  ranges = joined
  writes.put(FIELD, cmsgpack.pack(ranges))
end

-- The seal is the one range that starts at 0. See `covered.seal`.
local function has_seal()
  return ranges[1] == 0
end

-- Returns what it covered, without the seal.
function covered.clear()
  local exact = ranges
  if has_seal() then
    table.remove(exact, 1)
    table.remove(exact, 1)
  end
  ranges = {}
  writes.put(FIELD, cmsgpack.pack(ranges))
  return exact
end

local function is_sealed_below(first)
  return has_seal() and ranges[2] >= first - 1
end

-- Once an epoch is an hour old, all earlier ones count as covered, since no gateway is that late. An epoch's
-- first number shows its age: it is at least Redis's clock when the epoch began, in microseconds. The seal
-- stops short of that number, so it stays a range of its own, which a mirror can drop (see history.lua).
function covered.seal()
  local old = call.clock_us - 1000 * limits.sealMs
  local from, i = epoch.first(), #ranges - 1
  while from >= old and i > 0 do from, i = ranges[i], i - 2 end
  if from > 0 and from < old and not is_sealed_below(from) then
    covered.add({ 0, from - 1 })
    epoch.count_write()
  end
end

function covered.has_all_earlier_epochs()
  return is_sealed_below(epoch.first())
end

-- Returns the ranges that a mirror covers once it has read every published lease. `mark` is below the fencing
-- token of every unpublished lease.
function covered.up_to(mark)
  local result = {}
  for i = 1, #ranges + 1, 2 do
    local from, to = ranges[i] or epoch.first(), math.min(ranges[i + 1] or mark, mark)
    if to > from then result[#result + 1], result[#result + 2] = from, to end
  end
  return result
end

return covered
