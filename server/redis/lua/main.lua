-- Runs a batch of operations, or a tick, on one partition. KEYS: locks, deadlines, order, counter.
--
-- There are two paths. shortcuts.lua runs the commonest operations, if nothing unusual is
-- going on. general.lua can do everything, and runs whatever the shortcuts have left. Redis runs a
-- script from its start for each call, so a call pays for each file that it requires.
--
-- The reply is flat, because each nested list costs Redis as much as a command:
--   1  the time; see clock.lua
--   2  the counter
--   3  the attached replicas; see node.lua
--   4  the events, three values for each; nil for none. See notices.lua
--   5  what general.lua has to add; nil if it didn't run
--   then a status and two values for each operation that has run
local call = require("call")
local node = require("node")

if node.refusal then return node.refusal end
call.reply[REPLY_REPLICAS] = node.replicas

local is_ordinary = not call.tick and call.stage == SERVING and not node.full
if is_ordinary and require("shortcuts") then return call.reply end
return require("general")
