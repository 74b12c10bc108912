-- Give back a connection that borrow.lua lent.
-- Takes:   token, attempts and owner, or else run or limits; host; loan; feedback; duration, how long the request took
-- include loans

local run = borrowing_run()
if call('ZREM', Key.LOANS(args.host), args.loan) == 1 and run then
  host_limits(run, args.host)
  adapt_rate(run, args.host, args.feedback, NOW - args.duration)
end
wake_host(args.host)
return {}
