-- The scheduler leases a queued request when its host is due and has a connection free, and a worker has capacity.
-- include leases

-- A request is released this long before its host is due, so that its trip through the broker costs no time.
local LEAD_TIME = 250
-- A host that cannot go yet is normally woken when it can. In case nothing wakes it, it is looked at after this.
local RECHECK = 500
-- A host can become due sooner than planned, as when a stricter crawl ends, so none is left for longer than this.
local LONGEST_SLEEP = 5000
-- The most hosts that one call looks at, and the most leases that a host which is down or dropped gets at once.
local MAX_STEPS = 100

local function has_capacity(run, broker_queue)
  if broker_queue == 'serial' then return run.active - run.resting - (args.retrying or 0) <= 0 end
  return free_capacity(broker_queue) > 0
end

-- A host is unproven if it is new to the run, or gave no answer to its last try. Many of those may hang, so they get
-- only a share of the workers. One that must wait is parked: one of these offsets is added to its time in READY,
-- which sorts it after every other host, with new hosts before silent ones.
local NEW_HOSTS, SILENT_HOSTS = 1e13, 2e13
-- New hosts may use all the capacity if no proven host has needed any for this long.
local PROVEN_HOSTS_IDLE = 30000

local function unproven_group(run_host)
  if run_host.unanswered > 0 then return SILENT_HOSTS end
  return run_host.done + run_host.failed + run_host.skipped == 0 and NEW_HOSTS
end

local function has_share_left(group)
  if group == NEW_HOSTS and NOW - cluster.proven_at > PROVEN_HOSTS_IDLE then return true end
  return cluster.unproven < (cluster['room:fetch'] + cluster['room:stalled']) * (group == NEW_HOSTS and 3 / 4 or 1 / 2)
end

local function next_parked_host(run)
  local first = call('ZRANGEBYSCORE', Key.READY(run.id), NEW_HOSTS, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
  if not first[1] then run.has_parked = 0 end
  return first[1] and has_share_left(tonumber(first[2]) < SILENT_HOSTS and NEW_HOSTS or SILENT_HOSTS) and first[1]
end

-- Lease the first request of a host if it may go. Returns when to look at the host next, if ever.
local function release_from_host(run, name)
  local run_host, host, limits = get_run_host(run, name), get_host(name), host_limits(run, name)
  local later, turn_at = NOW + LEAD_TIME + RECHECK, NOW
  if abandoned_because(run_host) then
    if run_host.active >= MAX_STEPS then return later end
  else
    if run_host.paused == 1 or host.sent + host.fetching >= limits.window then return later end
    turn_at = max(NOW, limits.due, run_host.held_until) + host.sent * limits.interval
    if turn_at > NOW + LEAD_TIME then return min(turn_at, NOW + LONGEST_SLEEP) end
  end

  local ranks = Key.RANKS(run.id, name)
  local rank = call('ZRANGE', ranks, 0, 0)[1]
  local is_file = tonumber(rank) == FILE_RANK
  if not is_file and not may_lease(run) then return is_out_of_pages(run) and NOW + LONGEST_SLEEP or later end
  local queue = Key.QUEUE(run.id, rank, name)
  local entry = call('LINDEX', queue, 0)
  local broker_queue = broker_queue_of(run, entry)
  if not has_capacity(run, broker_queue) then return NOW + LEAD_TIME + 100 end
  local group = broker_queue == 'fetch' and not abandoned_because(run_host) and unproven_group(run_host)
  if not group then
    cluster.proven_at = NOW
  elseif not has_share_left(group) then
    run.has_parked = 1
    return group + NOW
  end
  if run.depth_limit > 0 and not is_file then
    -- A shallower page that is still leased may hold a shorter path to what a deeper one would find.
    local _, _, _, depth = read_entry(entry)
    if run_host.active > 0 and depth > run_host.level then return later end
    run_host.level = depth
  end

  call('LPOP', queue)
  if call('EXISTS', queue) == 0 then call('ZREM', ranks, rank) end
  run_host.queued, run.queued = run_host.queued - 1, run.queued - 1
  if is_file then run.queued_files = run.queued_files - 1 end
  start_lease(run, name, tonumber(rank), entry, turn_at, group)
  if run_host.queued == 0 then return nil end
  if abandoned_because(run_host) then return NOW end
  return host.sent + host.fetching >= limits.window and later or turn_at + min(limits.interval, LONGEST_SLEEP)
end

-- Look at the run's next host. If nothing is due, returns false and, if known, the time when something will be.
local function release_from_run(run)
  local has_worker = run.serial == 1 and has_capacity(run, 'serial')
    or run.serial == 0 and (has_capacity(run, 'fetch') or has_capacity(run, 'render'))
  if not has_worker or run.queued == 0 or not may_lease(run, last_rank(run)) then return false end
  local ready = Key.READY(run.id)
  local first = call('ZRANGE', ready, 0, 0, 'WITHSCORES')
  local due = tonumber(first[2]) - LEAD_TIME
  local name = due <= NOW and first[1] or run.has_parked == 1 and next_parked_host(run)
  if not name then return false, due end
  local next_look = release_from_host(run, name)
  if next_look then call('ZADD', ready, math.ceil(next_look), name) else call('ZREM', ready, name) end
  return true
end

-- The run with the fewest leases goes first, so that a large crawl cannot starve a small one.
local function least_served(runs)
  local best = 1
  for i, run in ipairs(runs) do
    local best_run = runs[best]
    if run.active < best_run.active or (run.active == best_run.active and run.released_at < best_run.released_at) then
      best = i
    end
  end
  return best
end

-- Adds to `released`, and returns the milliseconds until more is due, if known.
-- A serial run is released only to the process that names it, and nothing else is released to that process.
local function release(serial_id)
  local runs, soonest = {}, nil
  for _, id in ipairs(serial_id and { serial_id } or call('SMEMBERS', Key.RUNNING())) do
    local run = get_run(id)
    if (run.serial == 1) == (serial_id ~= nil) then runs[#runs + 1] = run end
  end
  local steps = 0
  while #runs > 0 do
    if steps >= MAX_STEPS then return 0 end
    local i = least_served(runs)
    local more, due = release_from_run(runs[i])
    if more then steps = steps + 1 else table.remove(runs, i) end
    if due then soonest = min(due, soonest or due) end
  end
  return soonest and soonest - NOW
end
