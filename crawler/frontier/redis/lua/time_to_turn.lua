-- Tasks are sent ahead of their hosts' turns. This tells how long it is until the turn of one.
-- Takes:   token, attempts, owner
-- Returns: wait, which is 0 if the turn has come or the task does not hold the lease
-- include leases

local lease = owned_lease()
return { wait = lease and max(0, lease.turn_at - NOW) or 0 }
