-- Queues and leases. A request is in its host's queue or under one lease, never both.
--
-- An entry is "LANE ATTEMPTS CRASHES DEPTH JSON". A lease holds one, in one of these states:
--   sent       its message is on the way, or its task has yet to claim the host
--   fetching   it holds a connection to the host `slot`
--   parsing    it has given the connection back, or is failing without a fetch
--   retrying   its task is counting down in a worker
--   resting    it waits out a long back-off here, and has no task
-- include hosts

local cluster = hash(P .. 'cluster')
local WAITING = { sent = true, retrying = true, resting = true }
local CRASHES_BEFORE_ALONE = 2

local function queue_key(run, name, rank) return run_key(run, 'queue:' .. rank .. ':' .. name) end

local function read_entry(entry)
  local lane, attempts, crashes, depth, json = entry:match('^(%S+) (%d+) (%d+) (%d+) ()')
  return lane, tonumber(attempts), tonumber(crashes), tonumber(depth), json
end

local function recount_entry(entry, more_attempts, more_crashes)
  local lane, attempts, crashes, depth, json = read_entry(entry)
  return table.concat({ lane, attempts + more_attempts, crashes + more_crashes, depth, entry:sub(json) }, ' ')
end

local function enqueue(run, name, rank, entry, at_front)
  local own = run_host(run, name)
  if call(at_front and 'LPUSH' or 'RPUSH', queue_key(run, name, rank), entry) == 1 then
    call('ZADD', run_key(run, 'ranks:' .. name), rank, rank)
    call('ZADD', run_key(run, 'ready'), 'LT', NOW, name)
  end
  own.queued, run.queued = own.queued + 1, run.queued + 1
end

local function get_lease(token)
  local lease = hash(P .. 'lease:' .. token)
  return lease.state ~= 0 and lease or nil
end

-- Add a lease to, or take it from, the counts that its state belongs in.
local function tally(lease, n)
  local state = lease.state
  if state == 'sent' or state == 'fetching' then
    local host = get_host(state == 'sent' and lease.host or lease.slot)
    host[state] = max(0, host[state] + n)
  elseif state == 'resting' then
    local run = get_run(lease.run)
    run.resting = run.resting + n
  end
  if state == 'sent' or state == 'fetching' or state == 'parsing' then
    cluster['busy:' .. lease.lane] = cluster['busy:' .. lease.lane] + n
  end
end

-- The only place where a lease's state changes. No state means that the lease ends.
local function move(lease, state)
  local before = lease.state
  tally(lease, -1)
  lease.state = state
  tally(lease, 1)
  if WAITING[before] ~= WAITING[state] then
    local run = get_run(lease.run)
    call(WAITING[state] and not is_gone(run) and 'SADD' or 'SREM', run_key(run, 'waiting'), lease.token)
  end
  if before == 'fetching' then wake_host(lease.slot) end
end

local messages = {}

local function lane_of(run, entry) return run.serial == 1 and 'serial' or entry:match('^%S+') end

-- The broker is first come, first served, so a simple run must not fill it while another run needs a share.
-- `spare` is how many places in the workers it must leave free.
local function crowds_out_others(run, lane, spare)
  return run.simple == 1 and run.serial == 0 and cluster['busy:' .. lane] + spare > cluster['room:' .. lane]
    and call('SCARD', P .. 'running') > 1
end

local function start_lease(run, name, rank, entry, turn_at)
  local token = args.nonce .. string.format('%x', #messages)
  local lease, own = hash(P .. 'lease:' .. token, true), run_host(run, name)
  lease.token, lease.run, lease.host, lease.rank, lease.entry = token, run.id, name, rank, entry
  lease.lane, lease.sent_at, lease.turn_at = lane_of(run, entry), NOW, turn_at
  get_host(name)['run:' .. run.id] = 1
  move(lease, 'sent')
  own.active, run.active, run.released_at = own.active + 1, run.active + 1, NOW
  call('ZADD', P .. 'unreceived:' .. lease.lane, NOW, token)
  messages[#messages + 1] = { token, run.id, run.version, entry }
end

local function mark_received(lease)
  if lease.received == 0 then
    lease.received = 1
    call('ZREM', P .. 'unreceived:' .. lease.lane, lease.token)
    cluster['read:' .. lease.lane] = max(cluster['read:' .. lease.lane], lease.sent_at)
  end
end

local function renew(lease, worker)
  mark_received(lease)
  -- A worker that holds a doubled message must not pass for the one that is running the page.
  if WAITING[lease.state] or lease.worker == 0 then lease.worker = worker end
  local deadline = NOW + LEASE
  -- A page that hangs must lose its lease even though its worker lives.
  if not WAITING[lease.state] then deadline = min(deadline, lease.overdue_at) end
  call('ZADD', P .. 'deadlines', 'GT', deadline, lease.token)
end

local function end_lease(lease)
  local run = get_run(lease.run)
  local own = run_host(run, lease.host)
  local woken = lease.state == 'fetching' and lease.slot == lease.host
  move(lease, nil)
  if not woken then wake_host(lease.host) end
  own.active, run.active = own.active - 1, run.active - 1
  if lease.received == 0 then call('ZREM', P .. 'unreceived:' .. lease.lane, lease.token) end
  call('ZREM', P .. 'deadlines', lease.token)
  forget(P .. 'lease:' .. lease.token)
end

-- The simple scheduler leases a new request at once, with no turn on its host.
local function has_skipped_the_queue(lease) return lease.state == 'sent' and lease.turn_at == 0 end

-- Void the token and put the request back at the front of its queue. One that has yet to wait there goes to
-- the back, or a stream of new links would bury the pages of a dead worker.
local function requeue(lease)
  local run, at_front = get_run(lease.run), not has_skipped_the_queue(lease)
  end_lease(lease)
  if not is_gone(run) then enqueue(run, lease.host, lease.rank, lease.entry, at_front) end
end

local function requeue_abandoned(lease)
  if not WAITING[lease.state] then
    lease.entry = recount_entry(lease.entry, 0, 1)
    count_stat(get_run(lease.run), 'crashes')
  end
  requeue(lease)
end

local function has_crashed_alone(lease) return select(3, read_entry(lease.entry)) > CRASHES_BEFORE_ALONE end

-- A request that fails unfetched still goes to the spider's on_error, so a crash there must count against it.
local function start_failing(lease)
  if not WAITING[lease.state] then return end
  local run = get_run(lease.run)
  -- A person at a debugger may take any time.
  lease.owner, lease.overdue_at = args.owner, NOW + (run.serial == 1 and DAY or run.parse_time) + LEASE
  move(lease, 'parsing')
end

-- Requeue a batch of a run's waiting leases, and return their tokens.
local function void_waiting(run)
  local tokens = call('SRANDMEMBER', run_key(run, 'waiting'), BATCH)
  for _, token in ipairs(tokens) do requeue(get_lease(token)) end
  return tokens
end

-- The lease, if the task that calls may act on it. A doubled or outdated message may not.
local function own_lease()
  local lease = get_lease(args.token)
  if not lease or lease.state == 'resting' then return nil end
  local _, attempts = read_entry(lease.entry)
  if attempts == args.attempts and (WAITING[lease.state] or lease.owner == args.owner) then return lease end
end
