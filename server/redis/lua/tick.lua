-- A gateway's tick: it publishes what is due, keeps the roster and the window, and feeds the mirror.
--
-- call.tick has:
--   position    the last page of the log that the mirror has; -1 to start at the log's end
--   cursor      where to go on with a scan; empty for none
--   mark        the mark that the mirror has reached
--   covered     ranges to add: the caller has replayed every lease that it has in them
--   steps       how many steps the caller's merges have taken
--   host        how the logs of other gateways name the caller
--   seat        a number that the caller's next start on the same machine and port has too; 0 for none
--   wait        how long a window waits for an absent gateway
--   has_waited  whether the windows so far have waited that long for each absent gateway
--   leaving     whether to take the caller off the roster
--   peers       whether to list the other gateways
--   messages    JSON objects for the other gateways, to put in the log
--   after_step  the time by the caller's clock, if it has seen Redis's clock step forward; see clock.lua
--   history     see history.lua
--   move        see move.lua
local call = require("call")
local covered = require("covered")
local epoch = require("epoch")
local leases = require("leases")
local log = require("log")
local records = require("records")
local roster = require("roster")
local rules = require("rules")
local storage = require("storage")

local asked = call.tick

local tick = {}
local enrolment, parking_id, peers = 0, 0, {}

-- Publishes the leases that have lasted. Returns whether more may be due.
function tick.publish()
  local fields = storage.unpublished(limits.scanStep)
  for i = 1, #fields do
    local lock, lease = storage.at_field(fields[i])
    local young = epoch.granted_here(lease.fence) and math.abs(call.now - lease.since) < limits.publishMs
    if young and not (asked.leaving or asked.move) then return false end
    leases.publish(lock, lease)
    -- Expires the lease if it is overdue. The sweep doesn't see the deadline of an unpublished lease.
    rules.find(lock, lease.token)
  end
  return #fields == limits.scanStep
end

local function flag(value)
  return value and 1 or 0
end

-- Runs after the tick's operations.
function tick.write(state, all_published)
  if asked.covered[1] then
    covered.add(asked.covered)
    epoch.count_write()
  end
  -- Sign off only when all is published. A peer that reads the sign-off has then read all the caller's
  -- writes.
  if asked.leaving and all_published then
    roster.sign_off()
  else
    enrolment, parking_id = roster.enrol(state)
  end
  for _, message in ipairs(asked.messages) do log.put(message) end
  log.trim()
  if state.open_for or asked.peers then
    local gateways = roster.gateways(state)
    for _, gateway in ipairs(gateways) do
      if asked.peers and not gateway.is_caller then
        peers[#peers + 1] = {
          gateway.id, gateway.host, flag(gateway.present), flag(gateway.merged), gateway.mark,
          gateway.ticked_at, flag(gateway.same_seat), gateway.enrolment,
        }
      end
    end
    if state.open_for then require("window").review(state, gateways) end
  end
  if not call.recovering then covered.seal() end
  if asked.move == "freeze" or asked.move == "finish" then require("move").freeze(state) end
end

local function scan()
  local page, rows = redis.call("HSCAN", LOCKS, asked.cursor, "COUNT", limits.scanStep), {}
  for i = 1, #page[2], 2 do
    local name, lease = storage.published_in(page[2][i], page[2][i + 1])
    if lease then rows[#rows + 1] = records.row(name, lease) end
  end
  return page[1] ~= "0" and page[1] or "", "[" .. table.concat(rows, ",") .. "]"
end

-- Runs after the commit. Returns
-- {position, pages, cursor, scanned, mark, ranges, enrolment, parking id, peers, history, frozen}:
--   position  -1 if the log has dropped pages that the mirror needs
--   mark      0 unless the mirror now has every published lease. Then it also covers `ranges`
function tick.read(state)
  local pages, position, at_end = log.read(asked.position)
  local cursor, scanned, mark, ranges = asked.cursor, "[]", 0, {}
  -- Scan only at the log's end. Otherwise an older page could follow a newer scanned lease.
  if at_end and cursor ~= "" then cursor, scanned = scan() end
  if at_end and cursor == "" then
    local oldest = storage.unpublished("1", "WITHSCORES")[2]
    mark = oldest and oldest + BELOW_ZERO - 1 or state.counter
    if mark < state.first then mark = 0 else ranges = covered.up_to(mark) end
  end
  local is_news = position ~= asked.position or asked.cursor ~= "" or mark ~= asked.mark
  if enrolment > 0 then roster.save_check_in(is_news) end
  return {
    position or -1, pages or {}, cursor, scanned, mark, ranges, enrolment, parking_id, peers,
    state.history or "", flag(state.frozen),
  }
end

return tick
