-- Leases. A request is either in its host's queue or under one lease, never both.
--
-- A lease is in one of these states:
--   sent       its task is on the way to a worker, or has yet to claim the host
--   fetching   it holds a connection to a host
--   parsing    it has given the connection back, or is ending without a fetch
--   retrying   its task is waiting in a worker for a short back-off to pass
--   resting    it is waiting here for a long back-off to pass, and has no task
--
-- A lease's `lane` is its broker queue, and its `slot` is the host that it is connected to. See layout.py.
-- include hosts
-- include queues
-- include lease_storage

local WAITING = { sent = true, retrying = true, resting = true }

-- Add `n`, which is 1 or -1, to each counter that includes leases in this state.
local function count_lease(lease, n)
  local state = lease.state
  if state == 'sent' or state == 'fetching' then
    local host = get_host(state == 'sent' and lease.host or lease.slot)
    host[state] = max(0, host[state] + n)
  elseif state == 'resting' then
    local run = get_run(lease.run)
    run.resting = run.resting + n
  end
  if state == 'sent' or state == 'fetching' or state == 'parsing' then
    local busy = 'busy:' .. lease.lane
    cluster[busy], cluster.unproven = cluster[busy] + n, cluster.unproven + n * lease.unproven
  end
end

-- A fetch that only waits for a slow host costs its worker no time, so another may start in its place.
local function set_stalled(lease, stalled)
  local run, change = get_run(lease.run), stalled - lease.stalled
  lease.stalled, run.stalled, cluster.stalled = stalled, run.stalled + change, cluster.stalled + change
end

local function free_capacity(broker_queue)
  local stalled = broker_queue == 'fetch' and min(cluster.stalled, cluster['room:stalled']) or 0
  return cluster['room:' .. broker_queue] - cluster['busy:' .. broker_queue] + stalled
end

-- The only place where a lease's state changes. A state of nil means that the lease ends.
local function set_lease_state(lease, state)
  local before = lease.state
  if lease.stalled == 1 then set_stalled(lease, 0) end
  count_lease(lease, -1)
  lease.state = state
  count_lease(lease, 1)
  if WAITING[before] ~= WAITING[state] then
    local run = get_run(lease.run)
    call_later(WAITING[state] and not is_gone(run) and 'SADD' or 'SREM', Key.WAITING(run.id), lease.token)
  end
  if before == 'fetching' then wake_host(lease.slot) end
end

-- The leases that this script has started. The caller sends a task for each.
local released = {}

-- A run with dedicated workers has a queue of its own. So has one under --serial, which no Celery worker serves.
local function own_broker_queue(run) return run.serial == 1 and 'serial' or run.dedicated == 1 and 'run-' .. run.id end

local function broker_queue_of(run, entry) return own_broker_queue(run) or entry:match('^%S+') end

-- The broker is first in, first out, so the simple scheduler must not fill it while another run needs a share.
-- `spare` is how much of the workers' capacity it must leave free.
local function would_starve_others(run, broker_queue, spare)
  return run.simple == 1 and run.serial == 0
    and free_capacity(broker_queue) < spare and call('SCARD', Key.RUNNING()) > 1
end

local function send_task(lease, run)
  lease.sent_at = NOW
  call_later('ZADD', Key.UNRECEIVED(lease.lane), NOW_TEXT, lease.token)
  released[#released + 1] = { lease.token, run.id, run.version, lease.entry, lease.lane }
end

local function stop_expecting_task(lease)
  call_later('ZREM', Key.UNRECEIVED(lease.lane), lease.token)
  if lease.awaits_resend == 1 then call_later('ZREM', Key.RESENDS(), lease.token) end
end

local function start_lease(run, name, rank, entry, turn_at, is_unproven)
  local token = NONCE .. format('%x', #released)
  local run_host = get_run_host(run, name)
  local lease = new_lease({
    token = token, run = run.id, host = name, rank = rank, entry = entry, lane = broker_queue_of(run, entry),
    turn_at = turn_at, unproven = is_unproven and 1 or 0, state = 0, stalled = 0, sent_at = NOW,
  })
  add_run_to_host(run, get_host(name))
  set_lease_state(lease, 'sent')
  run_host.active, run.active, run.released_at = run_host.active + 1, run.active + 1, NOW
  send_task(lease, run)
end

local function mark_received(lease)
  if lease.received == 0 then
    lease.received = 1
    stop_expecting_task(lease)
    -- If the task was sent again, `sent_at` is the time of its last copy, but the first may be the one that arrived.
    if lease.resends == 0 then cluster['read:' .. lease.lane] = max(cluster['read:' .. lease.lane], lease.sent_at) end
  end
end

local function renew(lease, worker)
  mark_received(lease)
  -- A worker that holds a duplicate of the task must not be mistaken for the one that is running the page.
  if WAITING[lease.state] or lease.worker == 0 then lease.worker = worker end
  local deadline = NOW + LEASE
  -- A page that hangs must lose its lease even though its worker lives.
  if not WAITING[lease.state] then deadline = min(deadline, lease.overdue_at) end
  call_later('ZADD GT', Key.DEADLINES(), as_text(deadline), lease.token)
end

local function end_lease(lease)
  local run = get_run(lease.run)
  local run_host = get_run_host(run, lease.host)
  local woken = lease.state == 'fetching' and lease.slot == lease.host
  set_lease_state(lease, nil)
  if not woken then wake_host(lease.host) end
  run_host.active, run.active = run_host.active - 1, run.active - 1
  if lease.received == 0 then stop_expecting_task(lease) end
  call_later('ZREM', Key.DEADLINES(), lease.token)
  delete_hash(Key.LEASE(lease.token))
end

-- The simple scheduler leases a new request at once, without waiting for its host to be due.
local function bypassed_host_queue(lease) return lease.state == 'sent' and lease.turn_at == 0 end

-- End the lease, and put the request back at the front of its queue. A request that has never waited there goes to
-- the back. Otherwise, a stream of new links would keep a dead worker's pages from ever reaching the front.
local function requeue(lease, at_back)
  local run, at_front = get_run(lease.run), not at_back and not bypassed_host_queue(lease)
  end_lease(lease)
  if not is_gone(run) then enqueue(run, lease.host, lease.rank, lease.entry, at_front) end
end

local function has_crashed_alone(lease) return select(3, read_entry(lease.entry)) > CRASHES_BEFORE_ALONE end

-- Give the lease to the copy of the task that is calling, for at most `allowed_time`.
local function take_ownership(lease, allowed_time)
  lease.owner = args.owner
  -- Under --serial, a person at a debugger may take any time.
  lease.overdue_at = NOW + (lease.lane == 'serial' and 365 * DAY or allowed_time) + LEASE
end

-- Mark the lease as parsing. A request that fails without a fetch still goes to the spider's on_error, and a crash
-- there must count against it.
local function start_failing(lease)
  if not WAITING[lease.state] then return end
  local run = get_run(lease.run)
  take_ownership(lease, run.parse_time)
  set_lease_state(lease, 'parsing')
  renew(lease, args.worker or lease.worker)
end

-- Requeue a batch of a run's waiting leases, and return their tokens.
local function requeue_waiting(run)
  local tokens = call('SRANDMEMBER', Key.WAITING(run.id), BATCH)
  for _, token in ipairs(tokens) do requeue(get_lease(token)) end
  return tokens
end

-- The lease, if the calling task may act on it. A duplicate or outdated task may not.
local function owned_lease()
  local lease = get_lease(args.token)
  if not lease or lease.state == 'resting' then return nil end
  local _, attempts = read_entry(lease.entry)
  if attempts == args.attempts and (WAITING[lease.state] or lease.owner == args.owner) then return lease end
end
