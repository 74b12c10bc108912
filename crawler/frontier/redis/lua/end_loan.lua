-- Give back a connection that borrow.lua lent.
-- Takes:   token, attempts, owner; host; loan; feedback; duration, how long the request took
-- include leases

local lease = owned_lease()
if call('ZREM', Key.LOANS(args.host), args.loan) == 1 and lease then
  local run = get_run(lease.run)
  host_limits(run, args.host)
  adapt_rate(run, args.host, args.feedback, NOW - args.duration)
end
wake_host(args.host)
return {}
