-- What this script call was given. ARGV[1] is one JSON array: the values below, and then the operations.
-- An operation is: how many values follow, its kind, a lock's name, and its arguments.
local input = cjson.decode(ARGV[1])

-- The only reading of the clock.
local time = redis.call("TIME")
local clock_us = time[1] * 1000000 + time[2]
local clock = (clock_us - clock_us % 1000) / 1000

-- shortcuts.lua may add `shortcuts_ran`, and `epoch.open` adds what the call may do.
return {
  -- A preflight is a gateway's check before its first tick. For a batch, `preflight` and `tick` are false.
  preflight = input[1] == "preflight",
  -- See tick.lua.
  tick = input[1] ~= "preflight" and input[1],
  -- The epoch that the caller knows. Under any other, no operation runs.
  epoch = input[2],
  -- The caller's id, as text and as a number.
  gateway_id = input[3], gateway = input[3] + 0,
  -- The batch's number, as text. It rises with each batch, which reveals a late or repeated one.
  number = input[4],
  -- The highest counter value that the caller has seen.
  floor = input[5],
  -- How far the caller has come in this epoch: 0, RENEWING, MERGED or SERVING.
  stage = input[6],
  -- Whether the caller has served in any epoch.
  mirrored = input[7],
  -- True if Redis hides its identity, and the caller's connection has already started its epoch.
  anonymous = input[8],
  -- Whether the caller relies only on writes that every replica has (--min-replicas).
  replicated = input[9],
  -- This primary's address under Sentinel or Cluster; otherwise empty.
  node = input[10],
  -- What comes before a gateway's id in the name of its hint channel.
  channel = input[11],
  -- What the time is by the caller's own clock, or 0 if it can't tell. See clock.lua.
  expected = input[12],
  input = input,
  -- Redis's own clock, which may step. Each path corrects `now` before it uses it.
  clock_us = clock_us, clock = clock, now = clock,
  -- See main.lua. The nils make room for one result, since a table that grows is costly.
  reply = { clock, 0, false, false, false, nil, nil, nil },
}
