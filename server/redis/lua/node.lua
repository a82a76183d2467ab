-- The Redis that runs this call. It is asked here, not by the gateway, so that the answers describe the
-- node that takes these very writes.
--   refusal   why it can take no write, as an error reply; then nothing else is set
--   full      whether it is at maxmemory
--   id        its `master_replid`; nil if it hides that from scripts
--   replicas  INFO's line for each attached replica or backup, and a space; false if it hides them
local ABSENT = "\255"
local find = string.find

-- At maxmemory, Redis refuses a write that may take memory only if it is the script's first. So the
-- first write changes nothing, and tells whether Redis is full. It also keeps `order` from being evicted.
local added, full = redis.pcall("ZADD", ORDER, "XX", "0", ABSENT), false
if added ~= 0 then
  local deleted = redis.pcall("HDEL", LOCKS, ABSENT)
  if deleted ~= 0 then
    -- Redis 6 puts the script's line before the error's code.
    return { refusal = { err = string.match(deleted.err, " %-(%u+ [^\r]*)") or deleted.err } }
  end
  full = find(added.err, "OOM ", 1, true) ~= nil
end

local info = not require("call").anonymous and redis.pcall("INFO", "replication")
if type(info) ~= "string" then return { full = full, replicas = false } end
-- With `replica-read-only no`, Redis itself would take the writes.
if not find(info, "role:master", 1, true) and find(info, "role:", 1, true) then
  return { refusal = { err = "READONLY this node is a replica" } }
end

local _, before_id = find(info, "master_replid:", 1, true)
local id, replicas = before_id and string.match(info, "^%x+", before_id + 1), ""
if find(info, "slave0:", 1, true) then
  for line in string.gmatch(info, "\nslave%d+:(ip=%S+)") do replicas = replicas .. line .. " " end
end
return { full = full, id = id, replicas = id and replicas or false }
