-- Who may hold a lock, for both paths. `lock` has `holders`, `sole` and `by_limit`; see records.lua.
local admission = {}

-- The one admission rule: one more holder must be within the newcomer's limit and every holder's.
function admission.admits(lock, limit)
  local holders = lock.holders
  if holders == 0 then return true end
  if lock.sole or holders >= limit then return false end
  for holder_limit in pairs(lock.by_limit) do
    if holders >= holder_limit then return false end
  end
  return true
end

-- Adds or removes a holder that isn't sole.
function admission.count(lock, limit, change)
  lock.holders = lock.holders + change
  lock.by_limit = lock.by_limit or {}
  local holders = (lock.by_limit[limit] or 0) + change
  assert(holders >= 0, "a lease is removed only once")
  lock.by_limit[limit] = holders > 0 and holders or nil
end

return admission
