-- Take a worker out of the cluster at once, in place of waiting for its leases to expire.
-- Takes:   worker; is_dead, with cursor, to requeue all that it held;
--          crashed, if that counts against the pages it was running
-- Returns: cursor, which is "0" at the end
-- include leases

for _, member in ipairs(call('ZRANGE', P .. 'workers', 0, -1)) do
  local lane, room, name = member:match('^(%S+) (%d+) (.*)')
  if name == args.worker then
    call('ZREM', P .. 'workers', member)
    cluster['room:' .. lane] = cluster['room:' .. lane] - room
  end
end
if not args.is_dead then return { cursor = '0' } end

local page = call('ZSCAN', P .. 'deadlines', args.cursor, 'COUNT', BATCH)
for i = 1, #page[2], 2 do
  local lease = get_lease(page[2][i])
  if lease and lease.worker == args.worker then
    if args.crashed then requeue_abandoned(lease) else requeue(lease) end
  end
end
return { cursor = page[1] }
