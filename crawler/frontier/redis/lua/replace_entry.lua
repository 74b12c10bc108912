-- Change a leased request, so that the change outlasts the lease if the request goes back to its queue.
-- Takes:   token, attempts, owner; entry
-- Returns: held, which is false if the task does not hold the lease
-- include leases

local lease = owned_lease()
if not lease then return { held = false } end
lease.entry = args.entry
return { held = true }
