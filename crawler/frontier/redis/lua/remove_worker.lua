-- Take a worker out of the cluster at once, instead of waiting for its heartbeats to be missed.
-- Takes:   worker; is_dead, with cursor, to requeue all that it held;
--          crashed, if its death counts against the pages that it was running
-- Returns: cursor, which is "0" at the end
-- include capacity
-- include crashes

for _, member in ipairs(call('ZRANGE', Key.WORKERS(), 0, -1)) do
  if member:match('^%S+ %d+ (.*)') == args.worker then
    call('ZREM', Key.WORKERS(), member)
    change_capacity(member, -1)
  end
end
if not args.is_dead then return { cursor = '0' } end
cluster.unsafe_until = max(cluster.unsafe_until, NOW)

local page = call('ZSCAN', Key.DEADLINES(), args.cursor, 'COUNT', BATCH)
for i = 1, #page[2], 2 do
  local lease = get_lease(page[2][i])
  if lease and lease.worker == args.worker then
    if args.crashed then requeue_after_crash(lease) else requeue(lease) end
  end
end
return { cursor = page[1] }
