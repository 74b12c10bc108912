-- Take a turn on a host's clock for something that a rendered page loads.
-- Takes:   token, attempts, owner; host
-- Returns: wait, in milliseconds, which is 0 once the turn is taken; nothing if the lease is gone
-- include leases

local lease = own_lease()
if not lease then return {} end
local limits = pace(get_run(lease.run), args.host)
if limits.due > NOW then return { wait = limits.due - NOW } end
spend_clock(args.host, limits)
return { wait = 0 }
