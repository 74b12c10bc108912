-- Politeness to a host, which all crawls share: the time between requests, and the number of connections.
--
-- The rate adapts by AIMD (additive increase, multiplicative decrease): it is halved when the host is overloaded,
-- and recovers by a fixed step with each success. Connections start at one, and each success allows another.
-- In all the scripts, `name` is a host's name and `host` is its hash.
-- include runs

local SLOWEST_SHARE, RECOVERY_STEP = 1 / 32, 1 / 20
local ERRORS_BEFORE_SLOWING = 3
-- The interval that AIMD starts from on a host that has no rate limit.
local UNLIMITED_INTERVAL = 10
-- A claim that is at most this late counts as on time. Otherwise, imprecise timers would lower high rates.
local TIMER_SLACK = 10
local DOWN_FOR = 60000
-- How soon a task asks again when all of a host's connections are in use.
local CONNECTION_POLL = 25

local hosts_by_name, runs_by_host = {}, {}

local function get_host(name)
  hosts_by_name[name] = hosts_by_name[name] or expiring_hash(Key.HOST(name), DAY)
  return hosts_by_name[name]
end

local function connections_in_use(name)
  local host = get_host(name)
  return host.fetching + (host.lent_until > NOW and call('ZCOUNT', Key.LOANS(name), NOW, '+inf') or 0)
end

local function add_run_to_host(run, host)
  local field = 'run:' .. run.id
  if host[field] == 0 then host[field], runs_by_host[host] = 1, nil end
end

local function running_runs_of(host)
  if runs_by_host[host] then return runs_by_host[host] end
  local runs = {}
  runs_by_host[host] = runs
  for field in pairs(host) do
    if field:sub(1, 4) == 'run:' then
      local run = get_run(field:sub(5))
      if run.state == 'running' then runs[#runs + 1] = run else host[field] = nil end
    end
  end
  return runs
end

-- The interval between requests, when the next is due, and the connections allowed. The strictest running crawl
-- decides. `window` is how many of those connections slow start allows so far.
local function host_limits(run, name)
  local host = get_host(name)
  add_run_to_host(run, host)
  local interval, delay, connections = 0, 0, math.huge
  local runs = running_runs_of(host)
  -- A page that is being rendered goes on loading after its crawl has stopped.
  if run.state ~= 'running' and not is_gone(run) then runs = { run, unpack(runs) } end
  for _, other in ipairs(runs) do
    local run_host = get_run_host(other, name)
    interval = max(interval, run_host.has_interval == 1 and run_host.interval or other.interval)
    connections = min(connections, run_host.connections > 0 and run_host.connections or other.connections)
    if other.ignores_robots == 0 then delay = max(delay, run_host.delay) end
  end
  interval = max(interval, delay)
  if host.slowdown > 0 then interval = max(interval, UNLIMITED_INTERVAL) / (1 - host.slowdown) end
  return {
    interval = interval,
    slack = delay > 0 and 0 or TIMER_SLACK,
    due = max(host.last_at + interval, host.paused_until),
    max_connections = connections,
    window = min(connections, 1 + host.earned),
  }
end

-- Record that a request to the host starts now, so that the next one is due an interval later.
local function record_request_start(name, limits)
  local host = expiring_hash(Key.HOST(name), DAY + limits.interval)
  host.last_at = NOW - limits.due <= limits.slack and limits.due or NOW
end

-- Make the scheduler look at this host again at once, for every crawl that is waiting on it.
local function wake_host(name)
  for _, run in ipairs(running_runs_of(get_host(name))) do
    call_later('ZADD XX LT', Key.READY(run.id), NOW_TEXT, name)
    wake_run(run)
  end
end

-- Requests that were in flight together see the same overload, so they halve the rate only once.
local function slow_down(host, started_at)
  if started_at >= host.cut_at then
    host.slowdown, host.cut_at = 1 - max((1 - host.slowdown) / 2, SLOWEST_SHARE), NOW
  end
end

local function adapt_rate(run, name, feedback, started_at)
  local host = get_host(name)
  if feedback.signal == 'ok' then
    host.errors, host.slowdown = 0, max(0, host.slowdown - RECOVERY_STEP)
    if host.earned + 1 < host_limits(run, name).max_connections then host.earned = host.earned + 1 end
  elseif feedback.signal == 'throttled' then
    slow_down(host, started_at)
  elseif feedback.signal then
    host.errors = host.errors + 1
    if feedback.signal == 'timeout' then host.earned = 0 end
    if host.errors >= ERRORS_BEFORE_SLOWING then slow_down(host, started_at) end
  end
  if feedback.pause then
    expiring_hash(Key.HOST(name), DAY + feedback.pause)
    host.paused_until = max(host.paused_until, NOW + feedback.pause)
  end
end

-- A circuit breaker: a host that has not answered many tries, over a long enough time, is down. Its queued requests
-- then fail without being fetched.
local function watch_for_outage(run, name, feedback)
  local run_host = get_run_host(run, name)
  if not feedback.unanswered then
    run_host.unanswered, run_host.down_until = 0, 0
    return
  end
  if run_host.unanswered == 0 then run_host.unanswered_since = NOW end
  run_host.unanswered = run_host.unanswered + 1
  if run_host.unanswered >= run.outage_tries and NOW - run_host.unanswered_since >= run.outage_time then
    run_host.down_until = NOW + DOWN_FOR
  end
end

-- Why a host's requests end without being fetched, if they do.
local function abandoned_because(run, run_host)
  if run.closed == 1 then return 'closed' end
  return (run_host.dropped == 1 and 'dropped') or (run_host.down_until > NOW and 'down') or nil
end
