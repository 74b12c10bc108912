-- The scheduler leases a queued request when its host is due and has a connection free, and a worker has capacity.
-- include leases

-- A request is released this long before its host is due, so that its trip through the broker costs no time.
local LEAD_TIME = 250
-- A host that cannot go yet is normally woken when it can. In case nothing wakes it, it is looked at then.
local LATER = NOW + LEAD_TIME + 500
-- A host can become due sooner than planned, as when a stricter crawl ends, so none is left for longer than this.
local LONGEST_SLEEP = 5000
-- The most hosts that one call looks at and leases that it starts. A host that is down or dropped has at most
-- this many leases.
local MAX_STEPS = 100

local function has_capacity(run, broker_queue)
  if broker_queue == 'serial' then return run.active - run.resting - (args.spare or 0) <= 0 end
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

-- When the host's next request would start, or nil and the time at which to look at the host again.
local function next_turn(run, run_host, host, limits)
  if abandoned_because(run, run_host) then return run_host.active < MAX_STEPS and NOW, LATER end
  if run_host.paused == 1 then return nil, NOW + LONGEST_SLEEP end
  if host.sent + host.fetching >= limits.window then return nil, LATER end
  local turn_at = max(NOW, limits.due, run_host.held_until, run_host.recheck_at) + host.sent * limits.interval
  return turn_at <= NOW + LEAD_TIME and turn_at, min(turn_at, NOW + LONGEST_SLEEP)
end

-- Lease one request that is first in its queue. If it may not go yet, returns when to look at its host again.
local function lease_entry(run, name, rank, entry, turn_at)
  local run_host, broker_queue, is_file = get_run_host(run, name), broker_queue_of(run, entry), rank == FILE_RANK
  if not may_lease(run, rank) then return is_out_of_pages(run) and NOW + LONGEST_SLEEP or LATER end
  if not has_capacity(run, broker_queue) then return NOW + LEAD_TIME + 100 end
  local group = broker_queue == 'fetch' and not abandoned_because(run, run_host) and unproven_group(run_host)
  if not group then
    cluster.proven_at = NOW
  elseif not has_share_left(group) then
    run.has_parked = 1
    return group + NOW
  end
  if run.depth_limit > 0 and not is_file then
    -- A shallower page that is still leased may hold a shorter path to what a deeper one would find.
    local _, _, _, depth = read_entry(entry)
    if run_host.active > 0 and depth > run_host.level then return LATER end
    run_host.level = depth
  end
  count_queued(run, run_host, rank, -1, -#entry)
  start_lease(run, name, rank, entry, turn_at, group)
end

-- Lease the first requests of a host that may go. Returns when to look at the host next, if ever.
local function release_from_host(run, name)
  local run_host, host, limits = get_run_host(run, name), get_host(name), host_limits(run, name)
  local turn_at, next_look = next_turn(run, run_host, host, limits)
  if not turn_at then return next_look end

  local ranks = Key.RANKS(run.id, name)
  local rank = call('ZRANGE', ranks, '0', '0')[1]
  local queue = Key.QUEUE(run.id, rank, name)
  -- A host takes at most half of the free capacity in one turn.
  local free = free_capacity(own_broker_queue(run) or 'fetch')
  local most = max(1, min(limits.window - host.sent - host.fetching, floor(free / 2)))
  -- One more entry is read, which shows whether the queue ends there.
  local entries, taken = call('LRANGE', queue, '0', as_text(most)), 0
  while turn_at and taken < min(most, #entries) do
    next_look = lease_entry(run, name, tonumber(rank), entries[taken + 1], turn_at)
    if next_look then break end
    taken, turn_at, next_look = taken + 1, next_turn(run, run_host, host, limits)
  end
  if taken > 0 then call('LTRIM', queue, as_text(taken), '-1') end
  if taken == #entries and not is_split(run, name, rank) then
    last_parts[queue] = nil
    call('ZREM', ranks, rank)
  end
  if run_host.split_queues > 0 then call_later('ZADD LT', Key.LOW_HEADS(run.id), #entries == 0 and 0 or 1, name) end
  if #entries == 0 then return LATER end
  if run_host.queued == 0 then call_later('SREM', Key.LONG_QUEUES(run.id), name) end
  return run_host.queued > 0 and next_look
end

-- Look at the run's next host. If nothing is due, returns false and, if known, the time when something will be.
local function release_from_run(run)
  local own_queue = own_broker_queue(run)
  local has_worker = own_queue and has_capacity(run, own_queue)
    or not own_queue and (has_capacity(run, 'fetch') or has_capacity(run, 'render'))
  if run.queued == 0 then return false, NOW + LONGEST_SLEEP end
  if not has_worker or not may_lease(run, last_rank(run)) then return false end
  -- Wait for refills, because each further host would find its head empty and lose its turn.
  if run.spilled > 0 and call('ZCOUNT', Key.LOW_HEADS(run.id), 0, 0) >= BATCH then return false end
  local ready = Key.READY(run.id)
  local first = call('ZRANGE', ready, '0', '0', 'WITHSCORES')
  local due = tonumber(first[2]) - LEAD_TIME
  local name = due <= NOW and first[1] or run.has_parked == 1 and next_parked_host(run)
  if not name then return false, due end
  local next_look = release_from_host(run, name)
  if next_look then call('ZADD', ready, as_text(math.ceil(next_look)), name) else call('ZREM', ready, name) end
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

-- `due` is when the run next has something to release. It is nil if that depends on more than the time.
local function sleep_if_idle(run, due)
  local time = min(due or NOW, NOW + LONGEST_SLEEP, run.max_time > 0 and NOW + run.max_time - elapsed(run) or math.huge)
  if run.state ~= 'running' or run.has_parked == 1 or not may_sleep(run, time) then return wake_run(run) end
  -- While a run is awake, it is the heartbeats that count its time and finish it.
  count_elapsed_time(run)
  set_wake_time(run, time)
  finish_if_over(run)
end

-- Adds to `released`, and returns the milliseconds until more is due, if known.
-- A serial run is released only to the process that names it, and nothing else is released to that process.
local function release(serial_id)
  local runs, soonest = {}, nil
  for _, id in ipairs(serial_id and { serial_id } or awake_run_ids()) do
    local run = get_run(id)
    if (run.serial == 1) == (serial_id ~= nil) then runs[#runs + 1] = run end
  end
  local steps, released_before = 0, #released
  while #runs > 0 do
    if steps >= MAX_STEPS or #released - released_before >= MAX_STEPS then return 0 end
    local i = least_served(runs)
    local more, due = release_from_run(runs[i])
    if more then steps = steps + 1 else sleep_if_idle(table.remove(runs, i), due) end
    if due then soonest = min(due, soonest or due) end
  end
  return soonest and soonest - NOW
end
