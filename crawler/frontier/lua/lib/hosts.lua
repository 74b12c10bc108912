-- A host's clock and connections, which all crawls share.
--
--   last_at, paused_until   when a request last started; what Retry-After asked for
--   sent, fetching          leases on their way to a worker; leases that hold a connection
--   lent_until              when the last connection lent to a rendered page lapses
--   earned                  connections allowed beyond the first
--   slowdown, cut_at        the share of the rate that AIMD has taken away, and when it last did
--   errors                  server errors and time-outs in a row
--   run:ID                  the runs that have used this host
-- include runs

local SLOWEST_SHARE, RECOVERY_STEP = 1 / 32, 1 / 20
local ERRORS_BEFORE_SLOWING = 3
-- What AIMD starts from on a host that has no rate limit.
local UNLIMITED_INTERVAL = 10
-- A claim this late keeps its place on the clock, or timers would drag high rates down.
local TIMER_SLACK = 10
local DOWN_FOR = 60000

local function get_host(name) return expiring_hash(P .. 'host:' .. name, DAY) end

local function connections_in_use(name)
  local host = get_host(name)
  return host.fetching + (host.lent_until > NOW and call('ZCOUNT', P .. 'loans:' .. name, NOW, '+inf') or 0)
end

local function running_runs_of(host)
  local runs = {}
  for field in pairs(host) do
    if field:sub(1, 4) == 'run:' then
      local run = get_run(field:sub(5))
      if run.state == 'running' then runs[#runs + 1] = run else host[field] = nil end
    end
  end
  return runs
end

-- The gap between requests and the connections allowed now, by the strictest running crawl.
local function pace(run, name)
  local host = get_host(name)
  host['run:' .. run.id] = 1
  local interval, delay, connections = 0, 0, math.huge
  local runs = running_runs_of(host)
  -- A page that is being rendered goes on loading after its crawl has stopped.
  if run.state ~= 'running' and not is_gone(run) then runs[#runs + 1] = run end
  for _, other in ipairs(runs) do
    local own = run_host(other, name)
    interval = max(interval, own.has_interval == 1 and own.interval or other.interval)
    connections = min(connections, own.connections > 0 and own.connections or other.connections)
    if other.ignores_robots == 0 then delay = max(delay, own.delay) end
  end
  interval = max(interval, delay)
  if host.slowdown > 0 then interval = max(interval, UNLIMITED_INTERVAL) / (1 - host.slowdown) end
  return {
    interval = interval,
    slack = delay > 0 and 0 or TIMER_SLACK,
    due = max(host.last_at + interval, host.paused_until),
    most = connections,
    window = min(connections, 1 + host.earned),
  }
end

local function spend_clock(name, limits)
  local host = expiring_hash(P .. 'host:' .. name, DAY + limits.interval)
  host.last_at = NOW - limits.due <= limits.slack and limits.due or NOW
end

-- Have the next release look at this host, for every crawl that is waiting on it.
local function wake_host(name)
  for _, run in ipairs(running_runs_of(get_host(name))) do
    call('ZADD', run_key(run, 'ready'), 'XX', 'LT', NOW, name)
  end
end

-- Requests that were in flight together meet the same overload, so they halve the rate only once.
local function slow_down(host, started_at)
  if started_at >= host.cut_at then
    host.slowdown, host.cut_at = 1 - max((1 - host.slowdown) / 2, SLOWEST_SHARE), NOW
  end
end

local function adapt_rate(run, name, report, started_at)
  local host = get_host(name)
  if report.signal == 'ok' then
    host.errors, host.slowdown = 0, max(0, host.slowdown - RECOVERY_STEP)
    host.earned = min(host.earned + 1, max(host.earned, pace(run, name).most - 1))
  elseif report.signal == 'throttled' then
    slow_down(host, started_at)
  elseif report.signal then
    host.errors = host.errors + 1
    if report.signal == 'timeout' then host.earned = 0 end
    if host.errors >= ERRORS_BEFORE_SLOWING then slow_down(host, started_at) end
  end
  if report.pause then
    expiring_hash(P .. 'host:' .. name, DAY + report.pause)
    host.paused_until = max(host.paused_until, NOW + report.pause)
  end
end

-- A host that gives no answer to many tries, for a good while, is down: its queue fails without fetching.
local function watch_for_outage(run, name, report)
  local own = run_host(run, name)
  if not report.unanswered then
    own.unanswered, own.down_until = 0, 0
    return
  end
  if own.unanswered == 0 then own.unanswered_since = NOW end
  own.unanswered = own.unanswered + 1
  if own.unanswered >= run.outage_tries and NOW - own.unanswered_since >= run.outage_time then
    own.down_until = NOW + DOWN_FOR
  end
end

-- Why a host's requests end without being fetched, if they do.
local function write_off(own)
  return (own.dropped == 1 and 'dropped') or (own.down_until > NOW and 'down') or nil
end
