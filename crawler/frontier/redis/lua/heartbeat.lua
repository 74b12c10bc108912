-- A worker's heartbeat: announce its capacity, renew its leases, and requeue those that others have let expire.
-- Takes:   worker; held, as {token, attempts, delay} (see `HeldLease` in workers.py);
--          capacity and empty_at, by broker queue
-- Returns: the fields of `HeartbeatReply` in workers.py
-- include capacity
-- include crashes

-- If there has been no heartbeat for a while, Redis was down or no worker ran. Live workers then get a grace
-- period in which to renew their leases.
local SILENCE, GRACE = 3000, 3000
local STALLED_AFTER = 500
-- How long a worker that has missed its heartbeats is assumed to stay connected to the broker.
local FROZEN_FOR = 20000
-- A dedicated worker adds its own.
local BROKER_QUEUES = { 'fetch', 'render', 'serial' }

local function resend_delay(lease)
  if lease.sent_at <= cluster.unsafe_until then return 0 end
  return LEASE * 2 ^ min(max(lease.resends - 1, 0), 3)
end

upgrade_format()

for broker_queue, capacity in pairs(args.capacity) do
  local member = broker_queue .. ' ' .. capacity .. ' ' .. args.worker
  if call('ZADD', Key.WORKERS(), NOW + LEASE, member) == 1 then change_capacity(member, 1) end
  if broker_queue:find('^run%-') then BROKER_QUEUES[#BROKER_QUEUES + 1] = broker_queue end
end
-- RabbitMQ goes on giving a frozen worker its share of the tasks, until that worker's connection ends.
if call('ZCOUNT', Key.WORKERS(), 0, NOW + LEASE - SILENCE) > 0 then cluster.unsafe_until = NOW + FROZEN_FOR end
for _, member in ipairs(call('ZRANGEBYSCORE', Key.WORKERS(), 0, NOW, 'LIMIT', 0, BATCH)) do
  call('ZREM', Key.WORKERS(), member)
  change_capacity(member, -1)
end

for _, held in ipairs(args.held) do
  local lease = get_lease(held[1])
  if lease and lease.state ~= 'resting' and select(2, read_entry(lease.entry)) == held[2] then
    local is_slow = held[3] == 'host' and lease.state == 'fetching' and NOW - lease.claimed_at >= STALLED_AFTER
    if lease.lane == 'fetch' and is_slow ~= (lease.stalled == 1) then set_stalled(lease, is_slow and 1 or 0) end
    if held[3] == 'worker' then
      lease.overdue_at = max(lease.overdue_at, NOW + LEASE + get_run(lease.run).parse_time)
    end
    renew(lease, args.worker)
  end
end

-- A task seems lost once a later one has been received, or the broker's queue has been found empty. But a slow
-- worker may have prefetched it. So its lease stays valid, and the same task is sent again at growing intervals.
local unreceived, has_more = {}, false
for _, broker_queue in ipairs(BROKER_QUEUES) do
  local key = Key.UNRECEIVED(broker_queue)
  local read = broker_queue == 'serial' and NOW
    or max(cluster['read:' .. broker_queue], args.empty_at[broker_queue] or 0)
  local overtaken = call('ZRANGEBYSCORE', key, 0, read - 1, 'LIMIT', 0, BATCH)
  for _, token in ipairs(overtaken) do
    call('ZREM', key, token)
    if broker_queue == 'serial' then
      call('ZADD', Key.DEADLINES(), 'NX', NOW + LEASE, token)
    else
      local lease = get_lease(token)
      lease.awaits_resend = 1
      call('ZADD', Key.RESENDS(), NOW + resend_delay(lease), token)
    end
  end
  has_more = has_more or #overtaken == BATCH
  if call('ZCOUNT', key, 0, NOW - 500) > 0 then unreceived[#unreceived + 1] = broker_queue end
end

if NOW - cluster.swept_at > SILENCE then cluster.grace_until = NOW + GRACE end
cluster.swept_at = NOW
if NOW >= cluster.grace_until then
  local expired = call('ZRANGEBYSCORE', Key.DEADLINES(), 0, NOW, 'LIMIT', 0, BATCH)
  for _, token in ipairs(expired) do requeue_after_crash(get_lease(token)) end
  has_more = has_more or #expired == BATCH
end

for _, id in ipairs(awake_run_ids()) do
  local run = get_run(id)
  count_elapsed_time(run)
  if is_out_of_time(run) and #requeue_waiting(run) == BATCH then has_more = true end
  finish_if_over(run)
end
return { now = NOW, unreceived = unreceived, has_more = has_more }
