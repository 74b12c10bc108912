-- Releasing queued requests: when the host is due, has a connection free, and a live worker has room.
-- include leases

-- A request is released this long before its turn, so that the trip through the broker costs no rate.
local LEAD = 250
-- A blocked host is woken when its block ends; this is for blocks that nothing announces.
local RECHECK = 500
-- A host's turn can come sooner than planned, as when a stricter crawl ends.
local LONGEST_SLEEP = 5000
local STEPS = 100

local function has_room(run, lane)
  if lane == 'serial' then return run.active - run.resting - (args.counting_down or 0) <= 0 end
  return cluster['busy:' .. lane] < cluster['room:' .. lane]
end

-- Lease the first request of a host if it may go. Returns when to look at the host next, if ever.
local function release_from_host(run, name)
  local own, host, limits = run_host(run, name), get_host(name), pace(run, name)
  local later, turn_at = NOW + LEAD + RECHECK, NOW
  if write_off(own) then
    if own.active >= STEPS then return later end
  else
    if own.paused == 1 or host.sent + host.fetching >= limits.window then return later end
    turn_at = max(NOW, limits.due, own.held_until) + host.sent * limits.interval
    if turn_at > NOW + LEAD then return min(turn_at, NOW + LONGEST_SLEEP) end
  end

  local ranks = run_key(run, 'ranks:' .. name)
  local rank = call('ZRANGE', ranks, 0, 0)[1]
  local queue = queue_key(run, name, rank)
  local entry = call('LINDEX', queue, 0)
  if not has_room(run, lane_of(run, entry)) then return NOW + LEAD + 100 end
  if run.depth_limit > 0 then
    -- A shallower page that is still out may hold a shorter path to what a deeper one would find.
    local _, _, _, depth = read_entry(entry)
    if own.active > 0 and depth > own.level then return later end
    own.level = depth
  end

  call('LPOP', queue)
  if call('EXISTS', queue) == 0 then call('ZREM', ranks, rank) end
  own.queued, run.queued = own.queued - 1, run.queued - 1
  start_lease(run, name, tonumber(rank), entry, turn_at)
  if own.queued == 0 then return nil end
  if write_off(own) then return NOW end
  return host.sent + host.fetching >= limits.window and later or turn_at + min(limits.interval, LONGEST_SLEEP)
end

-- One step for one run. Returns false when it has no more to release, and then perhaps when it will.
local function release_from_run(run)
  local room = run.serial == 1 and has_room(run, 'serial')
    or run.serial == 0 and (has_room(run, 'fetch') or has_room(run, 'render'))
  if not room or run.queued == 0 or not may_lease(run) then return false end
  local ready = run_key(run, 'ready')
  local first = call('ZRANGE', ready, 0, 0, 'WITHSCORES')
  local due = tonumber(first[2]) - LEAD
  if due > NOW then return false, due end
  local next_look = release_from_host(run, first[1])
  if next_look then call('ZADD', ready, math.ceil(next_look), first[1]) else call('ZREM', ready, first[1]) end
  return true
end

-- The run with the least work out goes first, so that a large crawl cannot starve a small one.
local function neediest(runs)
  local best = 1
  for i, run in ipairs(runs) do
    local rival = runs[best]
    if run.active < rival.active or (run.active == rival.active and run.released_at < rival.released_at) then
      best = i
    end
  end
  return best
end

-- Adds to `messages`, and returns the milliseconds until more is due, if known.
-- A serial run is released only to the process that names it, and nothing else is released to that process.
local function release(serial_id)
  local runs, soonest = {}, nil
  for _, id in ipairs(serial_id and { serial_id } or call('SMEMBERS', P .. 'running')) do
    local run = get_run(id)
    if (run.serial == 1) == (serial_id ~= nil) then runs[#runs + 1] = run end
  end
  local steps = 0
  while #runs > 0 do
    if steps >= STEPS then return 0 end
    local i = neediest(runs)
    local more, due = release_from_run(runs[i])
    if more then steps = steps + 1 else table.remove(runs, i) end
    if due then soonest = min(due, soonest or due) end
  end
  return soonest and soonest - NOW
end
