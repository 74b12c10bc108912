-- A worker's beat: announce its room, renew its leases, and requeue those that others let expire.
-- Takes:   worker; room, by lane; held, as {token, attempts}; empty, when each lane's broker queue last was
-- Returns: now; running; unreceived, the lanes with messages long unread; more, if the sweep is unfinished
-- include leases

-- After a silence (Redis was away, or no worker ran), live workers get this long to renew their leases.
local SILENCE, GRACE = 3000, 3000
local LANES = { 'fetch', 'render', 'serial' }

local function change_room(member, sign)
  local lane, room = member:match('^(%S+) (%d+)')
  cluster['room:' .. lane] = cluster['room:' .. lane] + sign * room
end

for lane, room in pairs(args.room) do
  local member = lane .. ' ' .. room .. ' ' .. args.worker
  if call('ZADD', P .. 'workers', NOW + LEASE, member) == 1 then change_room(member, 1) end
end
for _, member in ipairs(call('ZRANGEBYSCORE', P .. 'workers', 0, NOW, 'LIMIT', 0, BATCH)) do
  call('ZREM', P .. 'workers', member)
  change_room(member, -1)
end

for _, held in ipairs(args.held) do
  local lease = get_lease(held[1])
  if lease and lease.state ~= 'resting' and select(2, read_entry(lease.entry)) == held[2] then
    renew(lease, args.worker)
  end
end

-- A message that later ones have overtaken, or that an empty broker never gave out, starts to expire.
local unreceived, more = {}, false
for _, lane in ipairs(LANES) do
  local key = P .. 'unreceived:' .. lane
  local read = lane == 'serial' and NOW or max(cluster['read:' .. lane], args.empty[lane] or 0)
  local overtaken = call('ZRANGEBYSCORE', key, 0, read - 1, 'LIMIT', 0, BATCH)
  for _, token in ipairs(overtaken) do
    call('ZREM', key, token)
    call('ZADD', P .. 'deadlines', 'NX', NOW + LEASE, token)
  end
  more = more or #overtaken == BATCH
  if call('ZCOUNT', key, 0, NOW - 500) > 0 then unreceived[#unreceived + 1] = lane end
end

if NOW - cluster.swept_at > SILENCE then cluster.grace_until = NOW + GRACE end
cluster.swept_at = NOW
if NOW >= cluster.grace_until then
  local expired = call('ZRANGEBYSCORE', P .. 'deadlines', 0, NOW, 'LIMIT', 0, BATCH)
  for _, token in ipairs(expired) do requeue_abandoned(get_lease(token)) end
  more = more or #expired == BATCH
end

for _, id in ipairs(call('SMEMBERS', P .. 'running')) do
  local run = get_run(id)
  run.elapsed, run.ticked_at = elapsed(run), NOW
  if is_out_of_time(run) and #void_waiting(run) == BATCH then more = true end
  finish_if_over(run)
end
return { now = NOW, unreceived = unreceived, more = more }
