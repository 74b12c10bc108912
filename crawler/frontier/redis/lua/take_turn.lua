-- Advance the host's clock for a second request over a connection that the task already holds.
-- Repeating it only leaves one of the host's turns unused.
-- Takes:   token, attempts, owner; host
-- Returns: wait, which is 0 once the turn is taken; nothing if the lease or its run is gone
-- include leases

local lease = owned_lease()
if not lease or is_gone(get_run(lease.run)) then return {} end

local limits = host_limits(get_run(lease.run), args.host)
if limits.due > NOW then return { wait = limits.due - NOW } end
record_request_start(args.host, limits)
return { wait = 0 }
