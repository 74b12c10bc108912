-- The end of a fetch: what it says about the host, and the cookies that it set. See feedback.py.
-- include leases

local function keep_cookies(run, cookies)
  for _, cookie in ipairs(cookies) do
    local jar, key, json = Key.COOKIES(run.id, cookie[1]), cookie[2], cookie[3]
    if json == '' then call('HDEL', jar, key) else call('HSET', jar, key, json) end
  end
end

-- Only a lease that is fetching is counted, so a repeated call does not count twice. Cookies are always kept,
-- because a rendered page sets more of them after it has given its connection back.
local function apply_feedback(lease, feedback)
  local run = get_run(lease.run)
  if not feedback or is_gone(run) then return end
  if feedback.cookies then keep_cookies(run, feedback.cookies) end
  if lease.state ~= 'fetching' then return end
  adapt_rate(run, lease.slot, feedback, lease.claimed_at)
  if feedback.signal then watch_for_outage(run, lease.slot, feedback) end
  local stats = get_stats(run)
  for name, amount in pairs(feedback.stats) do stats[name] = stats[name] + amount end
end
