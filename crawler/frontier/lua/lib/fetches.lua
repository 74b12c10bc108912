-- The end of a fetch: what it says about the host, and the cookies it brought.
-- include leases

local function keep_cookies(run, cookies)
  for _, cookie in ipairs(cookies) do
    local jar, key, json = run_key(run, 'cookies:' .. cookie[1]), cookie[2], cookie[3]
    if json == '' then call('HDEL', jar, key) else call('HSET', jar, key, json) end
  end
end

-- Only a lease that is fetching is counted, so a replay does not count twice. Scripts set cookies later.
local function take_report(lease, report)
  local run = get_run(lease.run)
  if not report or is_gone(run) then return end
  keep_cookies(run, report.cookies)
  if lease.state ~= 'fetching' then return end
  adapt_rate(run, lease.slot, report, lease.claimed_at)
  if report.signal then watch_for_outage(run, lease.slot, report) end
  for name, amount in pairs(report.stats) do count_stat(run, name, amount) end
end
