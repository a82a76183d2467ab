-- Runs the call's operations in order. They and their results are flat lists, because a table for each
-- costs more than the operation. A result is a status and two values.
local call = require("call")
local shortcuts = require("shortcuts")

local homes = {
  acquire = "acquiring", claim = "acquiring", leave = "acquiring", undo = "acquiring", swap = "acquiring",
  renew = "holding", release = "holding", revoke = "holding",
  replay = "merging", erase = "merging", inspect = "queries", names = "queries",
}

-- A shortcut goes round the storage's cache, so `takes_shortcuts` only if this call has touched no lock.
return function(takes_shortcuts)
  local ops = call.ops
  local names, repeated, results = {}, {}, {}
  local at, count = 1, 0
  while ops[at] do
    local name = ops[at + 2]
    count = count + 1
    names[count], repeated[name] = name, repeated[name] ~= nil
    at = at + ops[at] + 1
  end
  local stored = redis.call("HMGET", KEYS[1], unpack(names))

  at = 1
  for i = 1, count do
    local kind, name, last = ops[at + 1], names[i], at + ops[at]
    local shortcut = takes_shortcuts and not repeated[name] and shortcuts[kind]
    local status, first, second
    if shortcut then status, first, second = shortcut(name, stored[i], unpack(ops, at + 3, last)) end
    if not status then
      local lock = require("storage").lock(name, stored[i])
      status, first, second = require(homes[kind])[kind](lock, unpack(ops, at + 3, last))
    end
    results[3 * i - 2], results[3 * i - 1], results[3 * i] = status, first or 0, second or 0
    at = last + 1
  end
  return results
end
