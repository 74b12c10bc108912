-- Start a fetch: use one request of the host's rate, and take one of its connections.
-- This runs as a part of batch.lua.
-- Takes:   token, attempts, owner, worker; host, origin and cookie_site of the URL to fetch, which for robots.txt
--          may not be the request's; delay, the host's Crawl-delay; may_wait; allowed_time for fetch and parse;
--          site, if the reply must say whether that is in scope
-- Returns: verdict, which is one of:
--            go        with entry, cookies, is_private_seed, credentials, scope_size, may_have_logged_in and
--                      is_on_strangers_site
--            wait      ask again after `wait`
--            requeued  the request cannot be fetched soon, so it is back in its queue
--            stale     this task does not hold the lease
--            down, dropped, crashed   the request must end without a fetch
-- include admission
-- include scheduler

local LONGEST_WAIT = 2 * LEAD_TIME

local lease = owned_lease()
if not lease then return { verdict = 'stale' } end
local run, name = get_run(lease.run), args.host

local function go()
  return {
    verdict = 'go',
    entry = lease.entry,
    cookies = read_once('HVALS', Key.COOKIES(run.id, args.cookie_site)),
    is_private_seed = read_once('SISMEMBER', Key.PRIVATE_HOSTS(run.id), name) == 1,
    credentials = read_once('HGET', Key.ORIGINS(run.id), args.origin) or nil,
    scope_size = run.scope_size,
    may_have_logged_in = run.may_have_logged_in == 1 or nil,
    is_on_strangers_site = args.site and is_out_of_scope(run, args.site, lease.entry) or nil,
  }
end

local function put_back()
  requeue(lease)
  return { verdict = 'requeued' }
end

if lease.state == 'fetching' then return go() end
if not may_fetch(run, lease.rank) or would_starve_others(run, lease.lane, 0) then return put_back() end

local run_host = get_run_host(run, lease.host)
if has_crashed_alone(lease) then return { verdict = 'crashed' } end
if abandoned_because(run, run_host) then
  start_failing(lease)
  return { verdict = abandoned_because(run, run_host) }
end
if run_host.paused == 1 then return put_back() end
if args.delay then run_host.delay = args.delay end

local host, limits = get_host(name), host_limits(run, name)
local wait = max(limits.due, lease.turn_at, run_host.held_until) - NOW
if host.fetching >= limits.window or connections_in_use(name) >= limits.max_connections or host.wanted_until > NOW then
  wait = max(wait, CONNECTION_POLL)
end
if wait > 0 then
  -- Only as many tasks wait as the host has connections. More would use up capacity that other hosts need.
  local would_jump_the_queue = bypassed_host_queue(lease) and run_host.queued > 0
  if args.may_wait and not would_jump_the_queue and wait <= LONGEST_WAIT and host.sent <= limits.window then
    -- Record the worker now, and not at its next heartbeat, so that its supervisor can requeue this if it dies.
    if lease.worker ~= args.worker then renew(lease, args.worker) end
    return { verdict = 'wait', wait = wait }
  end
  if name ~= lease.host then run_host.held_until = NOW + wait end
  return put_back()
end

record_request_start(name, limits)
lease.slot, lease.worker, lease.claimed_at = name, args.worker, NOW
take_ownership(lease, args.allowed_time + (lease.lane == 'render' and run.action_time or 0))
run.claimed_at = NOW
-- The run's time would otherwise begin only with the next heartbeat, and --max-time would allow that much more.
if run.ticked_at == 0 then count_elapsed_time(run) end
set_lease_state(lease, 'fetching')
renew(lease, args.worker)
return go()
