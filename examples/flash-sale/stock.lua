-- A stock count that refuses a holder whose lock has since gone to somebody else.
--
-- KEYS[1]  a hash: `left`, `sold`, and `fence`, the highest fencing token seen
-- ARGV     "read", fencing token          answers how many are left
--          "sell", fencing token, left    records one sale, and writes `left` as given
--          "sell", fencing token, left, n the same for n sales
-- A token below the fence gets the error FENCED, and changes nothing.
--
-- A read raises the fence too. Otherwise a stale write could land between the next holder's read
-- and its write, and both would sell the same item.

local stock, action, token = KEYS[1], ARGV[1], ARGV[2]

if tonumber(token) < tonumber(redis.call("HGET", stock, "fence") or 0) then
  return redis.error_reply("FENCED the stock refused a " .. action .. " with a stale fencing token")
end
redis.call("HSET", stock, "fence", token)

if action == "sell" then
  redis.call("HSET", stock, "left", ARGV[3])
  redis.call("HINCRBY", stock, "sold", ARGV[4] or 1)
end
return tonumber(redis.call("HGET", stock, "left"))
