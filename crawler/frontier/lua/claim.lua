-- Start a fetch: spend the host's clock and take one of its connections.
-- Takes:   token, attempts, owner, worker; origin; cookie_site;
--          delay from robots.txt; host, which for robots.txt may not be the request's; patient; allowed_time
-- Returns: verdict: stale, parked, wait (with wait), down, dropped or crashed;
--          or go, with entry, cookies, private, credentials and scope_size
-- include scheduler

local LONGEST_WAIT, CONNECTION_POLL = 2 * LEAD, 25

local lease = own_lease()
if not lease then return { verdict = 'stale' } end
local run, name = get_run(lease.run), args.host

local function go()
  return {
    verdict = 'go',
    entry = lease.entry,
    cookies = call('HVALS', run_key(run, 'cookies:' .. args.cookie_site)),
    private = call('SISMEMBER', run_key(run, 'private'), name) == 1,
    credentials = call('HGET', run_key(run, 'origins'), args.origin),
    scope_size = run.scope_size,
  }
end

local function park()
  requeue(lease)
  return { verdict = 'parked' }
end

if lease.state == 'fetching' then return go() end
if not may_fetch(run) or crowds_out_others(run, lease.lane, 0) then return park() end

local own = run_host(run, lease.host)
if has_crashed_alone(lease) then return { verdict = 'crashed' } end
if write_off(own) then
  start_failing(lease)
  return { verdict = write_off(own) }
end
if own.paused == 1 then return park() end
if args.delay then own.delay = args.delay end

local host, limits = get_host(name), pace(run, name)
local wait = max(limits.due, lease.turn_at, own.held_until) - NOW
if host.fetching >= limits.window or connections_in_use(name) >= limits.most then
  wait = max(wait, CONNECTION_POLL)
end
if wait > 0 then
  -- Only as many tasks wait as the host has connections; the rest would crowd out other hosts.
  local would_push_in = has_skipped_the_queue(lease) and own.queued > 0
  if args.patient and not would_push_in and wait <= LONGEST_WAIT and host.sent <= limits.window then
    -- Names its worker before the next heartbeat would, so that a supervisor can free it the moment that dies.
    if lease.worker ~= args.worker then renew(lease, args.worker) end
    return { verdict = 'wait', wait = wait }
  end
  if name ~= lease.host then own.held_until = NOW + wait end
  return park()
end

spend_clock(name, limits)
lease.slot, lease.owner, lease.worker, lease.claimed_at = name, args.owner, args.worker, NOW
lease.overdue_at = NOW + args.allowed_time + LEASE
run.claimed_at = NOW
move(lease, 'fetching')
renew(lease, args.worker)
return go()
