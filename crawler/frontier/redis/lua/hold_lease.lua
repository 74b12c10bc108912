-- Let a task run the spider's code without a connection to its host, as for a login. A crash then counts against it.
-- Takes:   token, attempts, owner, worker; allowed_time
-- Returns: held, which is false if the task does not hold the lease, or the request is back in its queue
-- include leases

local lease = owned_lease()
if not lease then return { held = false } end
if not may_fetch(get_run(lease.run), lease.rank) then
  requeue(lease)
  return { held = false }
end
lease.worker = args.worker
take_ownership(lease, args.allowed_time)
set_lease_state(lease, 'parsing')
renew(lease, args.worker)
return { held = true }
